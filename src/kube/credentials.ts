import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../util/errors.ts";
import type { Logger } from "../util/logger.ts";
import { runPlugin } from "./exec-plugin.ts";
import { type Identity, loadIdentity } from "./identity.ts";
import type { ExecPlugin, User } from "./kubeconfig.ts";
import type { Target } from "./locate.ts";
import type { Timings } from "./timings.ts";

export interface Credentials {
  /** The identity last loaded, however old. */
  last(): Identity;
  /** The identity to use now, loaded again first if it is due. */
  current(): Promise<Identity>;
  /** Reloads after a 401. Resolves to true when that gave a different identity to retry with. */
  replace(refused: Identity): Promise<boolean>;
}

interface Settings {
  env: NodeJS.ProcessEnv;
  timings: Timings;
  log: Logger;
}

interface Loaded {
  identity: Identity;
  dueAt: number;
}

const expiryMarginMs = 10_000;

/** Loads the target's credentials, and keeps them fresh. Only this first load can fail. */
export async function openCredentials(target: Target, settings: Settings): Promise<Credentials> {
  const pauseMs = pluginOf(target.user) ? settings.timings.pluginPauseMs : 0;
  let { identity, dueAt } = await load(target, settings);
  let reloading: Promise<Identity> | undefined;
  let pausedUntil = 0;

  async function reload(): Promise<Identity> {
    try {
      const loaded = await load(target, settings);
      identity = reuse(identity, loaded.identity);
      dueAt = loaded.dueAt;
    } catch (error) {
      // The old credentials may still be valid, since a file can be read in the middle of its rotation.
      settings.log.warn(`keeping the old credentials: ${messageOf(error)}`);
      dueAt = pausedUntil = performance.now() + settings.timings.pluginPauseMs;
    }
    reloading = undefined;
    return identity;
  }

  async function current(): Promise<Identity> {
    return performance.now() < dueAt ? identity : (reloading ??= reload());
  }

  async function replace(refused: Identity): Promise<boolean> {
    if (refused === identity && performance.now() >= pausedUntil) {
      dueAt = 0;
      await current();
      pausedUntil = Math.max(pausedUntil, performance.now() + pauseMs);
    }
    return (await current()) !== refused;
  }

  return { last: () => identity, current, replace };
}

async function load(target: Target, { env, timings, log }: Settings): Promise<Loaded> {
  const plugin = pluginOf(target.user);
  const issued = plugin && (await runPlugin(plugin, target.cluster, { env, log, timeoutMs: timings.pluginMs }));
  const identity = await loadIdentity(target, issued, env);
  if (!issued) return { identity, dueAt: performance.now() + timings.rereadMs };

  // Plugins expire their own caches by the local clock, so it is used here too. If that clock is slow, a 401 causes
  // the reload. If it is fast, the pause limits how often the plugin runs.
  const lifeMs = Date.parse(issued.expirationTimestamp ?? "") - Date.now() - expiryMarginMs;
  const dueInMs = Number.isNaN(lifeMs) ? Infinity : Math.max(lifeMs, timings.pluginPauseMs);
  return { identity, dueAt: performance.now() + dueInMs };
}

/** As in kubectl, credentials in the kubeconfig itself win over a plugin. */
function pluginOf(user: User): ExecPlugin | undefined {
  const own =
    user.token || user.tokenFile || user.username || user["client-certificate"] || user["client-certificate-data"];
  return own ? undefined : (user.exec ?? undefined);
}

/** Keeps the open connections when only the token changed. A new certificate needs new connections. */
function reuse(old: Identity, loaded: Identity): Identity {
  if (loaded.tlsFingerprint !== old.tlsFingerprint) return loaded;
  return isDeepStrictEqual(loaded.headers, old.headers) ? old : { ...loaded, agent: old.agent };
}

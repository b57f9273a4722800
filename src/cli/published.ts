import type { Policy } from "../core/model/policy.ts";
import type { StrategyTraits } from "../core/model/strategy.ts";
import type { Api } from "../kube/api.ts";
import { isForbidden, UnreachableError } from "../kube/errors.ts";
import { type InstallSettings, rulesEntry, settingsEntry, settingsInForce } from "../state/settings.ts";
import { StateStore } from "../state/state-store.ts";
import { strategies } from "../strategies/table.ts";
import { messageOf } from "../util/errors.ts";
import { shortHash } from "../util/hash.ts";
import { compareText } from "../util/lists.ts";
import type { Invocation } from "./command.ts";
import { scope } from "./options/cluster.ts";
import type { ClusterOptions } from "./options/groups.ts";
import { type Option, resolve } from "./options/option.ts";
import { pacing } from "./options/pacing.ts";
import { reloader } from "./options/reloader.ts";
import { selection, verdict } from "./options/rules.ts";

// An install publishes the options that it judges by, and the commands that people run read them back.

type Texts = Record<string, string[]>;

/** None of these can hold a credential. `config` names a file in the install's pod, so its rules go separately. */
const published = new Map(
  [scope, selection, verdict, pacing, reloader]
    .flatMap(({ options }) => Object.entries<Option<unknown>>(options))
    .filter(([key]) => !["config", "workload", "allNamespaces"].includes(key)),
);

export function settingsOf(runner: InstallSettings["runner"], texts: Texts, policy: Policy): InstallSettings {
  const { delegate, central } = policy;
  const given = Object.entries(texts).filter(([key]) => published.has(key));
  const options = Object.fromEntries(given.sort(([a], [b]) => compareText(a, b)));
  return { runner, options, delegate: delegate?.name, rules: central && shortHash(central.text) };
}

export interface Install {
  /** The user's options, with the install's where the user gave none. */
  options: ClusterOptions;
  /** As the install has published them. */
  settings: InstallSettings;
  /** The namespaces that the install is limited to. */
  namespaces?: string[];
  delegate?: StrategyTraits;
  rules?: string;
}

/** `undefined` where nothing is published. Settings that cannot be used give a warning, since a report is still of use. */
export async function readInstall(
  api: Api,
  stateNamespace: string,
  { options, texts, log }: Invocation<ClusterOptions>,
  { forPass }: { forPass: boolean },
): Promise<Install | undefined> {
  try {
    const store = await StateStore.open(api, stateNamespace);
    const settings = settingsInForce(store.read(settingsEntry));
    // The flags of one pass from a shell must not stick to the next.
    if (!settings || (forPass && settings.runner === "shell")) return undefined;
    const theirs: Partial<ClusterOptions> = Object.fromEntries(
      Object.entries(settings.options)
        // What one run from a shell covered says nothing about the scope of the next.
        .filter(([key]) => published.has(key) && !(settings.runner === "shell" && key in scope.options))
        .map(([key, given]) => [key, resolve(key, published.get(key)!, given, {})]),
    );
    const kept = Object.entries(theirs).filter(([key]) => !(key in texts));
    log.debug(`using the settings of the install in ${stateNamespace}`);
    return {
      options: { ...options, ...Object.fromEntries(kept) },
      settings,
      namespaces: theirs.namespaces?.length ? theirs.namespaces : undefined,
      // A pass cannot commit or notify without the credentials, which are not published.
      delegate: forPass ? undefined : strategies.find(({ name }) => name === settings.delegate),
      rules: settings.rules && store.read(rulesEntry),
    };
  } catch (error) {
    if (error instanceof UnreachableError) throw error;
    if (!isForbidden(error)) log.warn(`going on without the install's settings: ${messageOf(error)}`);
    return undefined;
  }
}

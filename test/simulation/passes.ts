import { parseCommandLine } from "../../src/cli/parse.ts";
import { policyOf } from "../../src/cli/policy.ts";
import type { Policy } from "../../src/core/model/policy.ts";
import type { Address, Api } from "../../src/kube/api.ts";
import { ApiError } from "../../src/kube/errors.ts";
import type { Context } from "../../src/pass/context.ts";
import { liveEffects } from "../../src/pass/live-effects.ts";
import { takeTurn } from "../../src/pass/turn.ts";
import { toKey } from "../../src/core/stamp/digest.ts";
import { defaultEnv } from "../support/restamp.ts";
import type { PassResult } from "../../src/pass/result.ts";
import { openLiveView } from "../../src/observe/view.ts";

import type { World } from "./world.ts";

const appKinds = ["Deployment", "StatefulSet", "DaemonSet"];
const policies = new Map<string, Policy>();

/** The policy of `restamp reconcile` with these flags. */
export function policyFor(flags: string[] = []): Policy {
  if (!policies.has(String(flags))) {
    const { options } = parseCommandLine(["reconcile", ...flags], { env: defaultEnv, stdout: {} } as any)!;
    const policy = policyOf(options as any);
    policies.set(String(flags), { ...policy, kinds: policy.kinds.filter(({ name }) => appKinds.includes(name)) });
  }
  return policies.get(String(flags))!;
}

export function contextFor(
  { api, namespace }: Pick<World, "api" | "namespace">,
  flags: string[] = [],
  hasKey = true,
): Context {
  const silent = () => undefined;
  const forbidden = () => Promise.reject(new ApiError("forbidden", { status: 403 }));
  // It may read the Lease and not take it, so nothing keeps passes apart. Nor may it make itself a key.
  const limited = Object.assign(bound(api), { create: forbidden, replace: forbidden });
  const context = {
    openView: openLiveView,
    policy: policyFor(flags),
    scope: { namespaces: [namespace], ignoredNamespaces: [] },
    stateNamespace: namespace,
    key: hasKey ? toKey(Buffer.from("a key that only Restamp has")) : undefined,
    signal: new AbortController().signal,
    log: { debug: silent, info: silent, warn: silent, error: silent },
    warnOnce: silent,
    progress: silent,
  };
  return through(limited, context);
}

/** The context with all its reads and writes going to this API. */
export function through(api: Api, context: Omit<Context, "api" | "effects">): Context {
  const effects = liveEffects({
    ...context,
    api,
    identity: "restamp",
    lockTimeout: 0,
    recordHistory: async () => undefined,
  });
  // A simulated policy sees a pin at once, so nothing has to wait for it.
  return { ...context, api, effects: { ...effects, savePins: (table) => effects.savePins(table, false) } };
}

/** A pass that makes a request only when it is let. One that is never let again has died. */
export class SteppedPass {
  result?: PassResult;
  private over = false;
  private crash?: unknown;
  private readonly waiting: ((fails: boolean) => Promise<void>)[] = [];
  private wake = () => {};

  constructor(
    context: Context,
    onPatch: (address: Address, patch: any) => void,
    prepare = async (given: Context) => given,
  ) {
    const { api } = context;
    const gated: Api = {
      ...api,
      get: (...args) => this.inTurn(() => api.get(...args)),
      list: (...args) => this.inTurn(() => api.list(...args)),
      patch: (address, patch, ...rest) =>
        this.inTurn(async () => {
          const reply = await api.patch<any>(address, patch, ...rest);
          if (!rest[1]?.dryRun) onPatch(address, patch);
          return reply;
        }),
    };
    void prepare(through(gated, context))
      .then(takeTurn)
      .then((result) => (this.result = result))
      .catch((error) => (this.crash = error instanceof ApiError && error.status === 500 ? undefined : error))
      .finally(() => ((this.over = true), this.wake()));
  }

  /** Lets it make this many requests, or fail them. Tells whether it has more to do. */
  async advance(requests: number, fails = false): Promise<boolean> {
    for (let made = 0; ; made++) {
      if (!this.over && this.waiting.length === 0) await new Promise<void>((resolve) => (this.wake = resolve));
      if (this.crash) throw this.crash;
      if (this.over || made === requests) return !this.over;
      await this.waiting.shift()!(fails);
    }
  }

  private inTurn(request: () => Promise<any>): Promise<any> {
    return new Promise((resolve, reject) => {
      this.waiting.push(async (fails) =>
        fails ? reject(new ApiError("injected", { status: 500 })) : request().then(resolve, reject),
      );
      this.wake();
    });
  }
}

function bound(api: Api): Api {
  const methods = ["now", "get", "list", "patch", "post", "resources", "latestVersion"] as const;
  return Object.fromEntries(methods.map((name) => [name, api[name].bind(api)])) as unknown as Api;
}

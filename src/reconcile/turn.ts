import type { DecisionContext } from "../core/model/policy.ts";
import { acquireLease, readInstalledAt } from "../kube/lease.ts";
import { readKey } from "../snapshot/key.ts";
import type { Context } from "./context.ts";

export interface PassTurn extends Pick<DecisionContext, "installedAt" | "key"> {
  /** Why the pass must start no more writes, once that is so. */
  stopped: () => string | undefined;
}

/** Runs `work` while holding the Lease. A dry run takes no turn, and so keeps nobody waiting. */
export async function withTurn<T>(context: Context, work: (turn: PassTurn) => Promise<T>): Promise<T> {
  const { api, stateNamespace: namespace, identity, lockTimeout: timeoutMs, log, signal } = context;
  if (context.dryRun) {
    const [installedAt, key] = await Promise.all([readInstalledAt(api, namespace), keyFor(context)]);
    return work({ installedAt, key, stopped: () => undefined });
  }

  const lease = await acquireLease(api, { namespace, identity, timeoutMs, log, signal });
  try {
    if (lease.unlocked) {
      context.warnOnce(
        `going on without the Lease, so passes that overlap may exceed --max-rollouts: ${lease.unlocked}`,
      );
    }
    const stopped = (): string | undefined =>
      signal.aborted ? "Restamp was told to stop" : lease.lost() ? "this pass lost the Lease" : undefined;
    return await work({ installedAt: lease.installedAt, key: await keyFor(context), stopped });
  } finally {
    await lease.release();
  }
}

async function keyFor({ api, key, policy, stateNamespace, dryRun }: Context): Promise<Uint8Array | undefined> {
  return key ?? (policy.sourceKinds.includes("Secret") ? readKey(api, stateNamespace, !dryRun) : undefined);
}

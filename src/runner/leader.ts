import { acquireLease } from "../kube/lease.ts";
import type { Context } from "../pass/context.ts";
import { second } from "../util/duration.ts";
import { shortHash } from "../util/hash.ts";

const leaderLeaseName = "restamp-leader";

export interface Term {
  /** Aborts when the process is told to stop, or another replica may have taken over. */
  signal: AbortSignal;
  end(): Promise<void>;
}

/**
 * Waits until this replica leads. Only the leader keeps a cache and makes passes, and it still takes the Lease of the
 * passes for each one, so that hooks and CronJobs get their turn. Where no leader can be chosen, every replica works.
 */
export async function becomeLeader(context: Context, identity: string, onWaiting: () => void): Promise<Term> {
  const { api, stateNamespace: namespace, log, signal, policy, scope } = context;

  // Loops with different scopes may share a state namespace, and neither can stand in for the other.
  const group = `${shortHash(JSON.stringify([policy.scopeId, scope.workloadSelector, policy.sourceKinds, policy.sourceSelector]), 6)}`;
  const lease = await acquireLease(api, {
    name: leaderLeaseName,
    namespace,
    identity: `${identity}_${group}`,
    timeoutMs: Infinity,
    timings: { pollMs: second },
    waitsFor: (holder) => (onWaiting(), holder.includes(`_${group}_`)),
    log,
    signal,
  });
  if (lease.unlocked) log.debug(`going on without a leader: ${lease.unlocked}`);

  const ended = new AbortController();
  const stop = (): void => ended.abort(signal.reason);
  signal.addEventListener("abort", stop);
  if (signal.aborted) stop();
  const check = setInterval(() => {
    if (lease.lost() && !ended.signal.aborted) log.warn("this replica no longer leads");
    if (lease.lost()) ended.abort();
  }, second);
  return {
    signal: ended.signal,
    async end() {
      clearInterval(check);
      signal.removeEventListener("abort", stop);
      await lease.release();
    },
  };
}

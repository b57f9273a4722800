import { setTimeout as sleep } from "node:timers/promises";
import { keySecretName } from "../core/model/names.ts";
import { isConfidential } from "../core/model/source.ts";
import { isListed } from "../core/selection/rules.ts";
import type { Decision } from "../core/verdict/decision.ts";
import { whoAmI } from "../kube/access.ts";
import { acquireLease, type LeaseLock } from "../kube/lease.ts";
import type { Reader } from "../observe/reader.ts";
import { ensureKey } from "../state/key.ts";
import { writePinTable } from "../state/pin-table.ts";
import { annotationStore } from "../state/stamp-store.ts";
import { createVersion, deleteVersion } from "../state/versions.ts";
import type { StrategyContext } from "../strategies/strategy.ts";
import type { Logger } from "../util/logger.ts";
import { Applier } from "./apply.ts";
import type { Effects } from "./effects.ts";

export interface LiveSettings
  extends
    Pick<Reader, "api" | "policy" | "stateNamespace" | "warnOnce" | "progress">,
    Pick<StrategyContext, "webhook" | "git"> {
  log: Logger;
  /** The holder's name in the Lease. */
  identity: string;
  lockTimeout: number;
  /** The Lease is that of an install which this process is no part of, so it must not go on without it. */
  needsLease?: boolean;
  recordHistory: Effects["recordHistory"];
}

/** The policy reads the tables from a watch, which is mostly a few milliseconds behind. */
const policyCatchUp = 500;

/** Makes the writes. It serves one pass at a time. */
export function liveEffects(settings: LiveSettings): Effects {
  const { api, policy, stateNamespace: namespace, identity, lockTimeout: timeoutMs, log, warnOnce } = settings;
  let turn: { lease: LeaseLock; applier: Applier; stopped: StrategyContext["stopped"] } | undefined;
  let hasKey = true;
  let self: Promise<string | undefined> | undefined;

  return {
    async withLease({ signal, memory, onWrite }, work) {
      const lease = await acquireLease(api, { namespace, identity, timeoutMs, log, signal, memory });
      try {
        if (lease.isForbidden && settings.needsLease) throw new Error(withoutLease(namespace, lease.unlocked!));
        if (lease.unlocked)
          warnOnce(`going on without the Lease, so passes that overlap may exceed --max-rollouts: ${lease.unlocked}`);
        const stopped = (): string | undefined =>
          signal.aborted ? "Restamp was told to stop" : lease.lost() ? "this pass lost the Lease" : undefined;
        const stamps = annotationStore(api, policy, onWrite);
        turn = { lease, stopped, applier: new Applier(stamps, { ...settings, stopped, amendStamp: stamps.amend }) };
        return await work(lease);
      } finally {
        turn = undefined;
        await lease.release();
      }
    },
    noteOnLease: (notes) => void Object.assign(turn!.lease.annotations, notes),
    async ensureKey() {
      const facts = await ensureKey(api, namespace);
      hasKey = facts.key !== undefined;
      return facts;
    },
    saveState: (store, entry, value) => (turn?.stopped() ? Promise.resolve(true) : store.save(entry, value)),
    wouldRoll: annotationStore(api, policy).wouldRoll,
    writeStamps(decisions) {
      if (!hasKey && policy.sourceKinds.some(isConfidential) && decisions.some(usesSecrets))
        warnOnce(withoutKey(namespace));
      return turn!.applier.write(decisions);
    },
    takeSteps: (decisions) => turn!.applier.takeSteps(decisions),
    createVersion: (version) => createVersion(api, version),
    deleteVersion: (namespace, id) => deleteVersion(api, namespace, id),
    async savePins(stored, isAwaited) {
      const why = turn!.stopped();
      if (why) throw new Error(why);
      const user = await (self ??= whoAmI(api));
      const keeper = user?.startsWith("system:serviceaccount:") ? user : stored.table.keeper;
      const saved = await writePinTable(api, { ...stored, table: { ...stored.table, keeper } });
      if (isAwaited) await sleep(policyCatchUp);
      return saved;
    },
    recordHistory: settings.recordHistory,
  };
}

function withoutLease(namespace: string, error: string): string {
  return (
    `nothing was written, because a pass beside the install in ${namespace} has to hold its Lease: ${error}. ` +
    `That takes get and update on leases.coordination.k8s.io/restamp in ${namespace}; --dry-run needs neither`
  );
}

function usesSecrets({ workload: { references, rules } }: Decision): boolean {
  return [...references, ...rules.all.filter(isListed)].some(({ kind }) => isConfidential(kind));
}

function withoutKey(namespace: string): string {
  return (
    `Restamp cannot keep its key in the Secret ${namespace}/${keySecretName}, so whoever sees a stamp and a Secret's ` +
    "UID can test guesses at that Secret. Create it empty and allow get and patch on it, or give --key-file"
  );
}

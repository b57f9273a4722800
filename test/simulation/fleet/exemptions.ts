import type { PassResult } from "../../../src/pass/result.ts";
import { type FleetCluster, indexIn } from "./cluster.ts";
import { overwrite, stored } from "./state.ts";

// Ways in which a bad value could get past the canary. Each is put in by falsifying what a pass has stored, to show
// that the oracle would notice it in the product.

/** Called after each pass. */
export type Exemption = (cluster: FleetCluster, rows: PassResult["outcomes"]) => void;

export const exemptions = {
  "an unplaced canary that gives way at once": forgeApprovals("canary", (cluster) =>
    cluster.members.some((_, index) => cluster.pods(index).some((pod) => !cluster.runOf(pod))),
  ),
  "a workload that is exempt for a container that restarted": forgeApprovals("canary", (cluster, index) =>
    cluster.pods(index).some(({ status }) => status.containerStatuses?.[0].restartCount > 0),
  ),
  "a busy key that drops the exposure": forgeApprovals("canary", (_cluster, _index, rows) =>
    rows.some(({ awaits, rollout }) => rollout && awaits?.changes.some(({ changed }) => changed?.includes("tick"))),
  ),
  "a folded stamp that passes a halt": forgeApprovals("halted", (cluster, index) =>
    Boolean(cluster.members[index]!.extraSources),
  ),
  "hooks that share no promotion": (cluster) => overwrite(cluster, "promotions", []),
  "a halt that is not stored": (cluster) => {
    if (stored(cluster, "halts").length === 0) return;
    overwrite(cluster, "halts", []);
    overwrite(cluster, "promotions", []);
  },
  // The notes on the Lease are what tells a lost state from one that there never was.
  "a lost state that goes unnoticed": (cluster) => {
    const lease = cluster.store("restamp").get("Lease", "restamp")!;
    cluster.store("restamp").put({ ...lease, metadata: { ...lease.metadata, annotations: {} } });
  },
} satisfies Record<string, Exemption>;

/** Has the next pass let through the workloads that wait for this cause, where the exemption applies. */
function forgeApprovals(
  cause: string,
  applies: (cluster: FleetCluster, index: number, rows: PassResult["outcomes"]) => boolean,
): Exemption {
  return (cluster, rows) => {
    const exempt = rows.filter((row) => row.cause === cause && row.awaits && applies(cluster, indexIn(row.name), rows));
    const approvals = exempt.map(({ namespace, kind, name, awaits }) => ({
      ...awaits,
      namespace,
      workload: `${kind}/${name}`,
      uid: cluster.workload(indexIn(name))!.metadata.uid,
      freezes: [],
      passes: cause === "halted" ? ["halt", "wave"] : ["wave"],
      sources: [],
      at: cluster.now,
    }));
    overwrite(cluster, "approvals", approvals);
  };
}

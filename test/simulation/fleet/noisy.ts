import { hash } from "node:crypto";
import { takeTurn } from "../../../src/pass/turn.ts";
import { backOff, exitedStatus, waitingStatus } from "../../support/control-plane/kubelet/status.ts";
import type { KubeObject } from "../../support/objects.ts";
import { contextFor, through } from "../passes.ts";
import { apiOver } from "../simulated/api.ts";
import { crashesAfter, FleetCluster, indexIn } from "./cluster.ts";
import { type Member, type Quality, tenants } from "./history.ts";

// One change on a fleet where one pod in twenty restarts now and then. The benchmark uses this too, so it needs no vitest.

const minute = 60_000;
const passEvery = 10_000;
const flakyShare = 1 / 20;
const backOffMemory = 10 * minute;
/** The old pods get this long to have restarts of their own. */
const warmUp = 30 * minute;
/** Longer than Restamp watches a rollout after its soak. */
const aftermath = 6 * minute;
const longestChange = 30 * minute;

export const noisyWorkloads = 20;
const members = Array.from({ length: noisyWorkloads }, (_, index): Member => ({
  namespace: tenants[index % 2]!,
  kind: index % 5 === 4 ? "StatefulSet" : "Deployment",
  replicas: 1 + (index % 3),
  optsInBy: "annotation",
  recreates: index % 4 === 0,
}));

export interface Change {
  /** It decides which pods are flaky, and when they exit. */
  seed: number;
  quality: Quality;
  /** The mean time between two exits of a flaky pod. */
  exitsEvery?: number;
  /** How long after the edit new pods find a node again. */
  nodesAfter?: number;
  /** Whether passes go on after the value has reached all, when a crash can still halt it. */
  isWatchedAfter?: boolean;
}

export interface Aftermath {
  /** How long it took until every pod had the value. It is absent if they never did. */
  reachedAllAfter?: number;
  /** The workloads to which Restamp gave the value, and those that got the value only from a container's own restart. */
  restarted: number;
  readByChance: number;
  /** Whether there was a halt at any time, and whether one kept a workload waiting. */
  halted: boolean;
  blocked: boolean;
  /** The exits of flaky pods since the edit. */
  exits: number;
}

/** Writes one value to both tenants' ConfigMap, and makes passes until it has reached all or is plainly stopped. */
export async function playChange(change: Change): Promise<Aftermath> {
  const { seed, quality, exitsEvery = 10 * minute, nodesAfter = 0, isWatchedAfter = true } = change;
  const cluster = new NoisyCluster(seed, exitsEvery);
  const value = `${quality}-1`;
  const hasIt = (pod: KubeObject) => cluster.valuesIn(pod).app === value;
  const restarted = new Set<number>();
  const real = apiOver(cluster);
  const patch: typeof real.patch = (address, body: any, type, options) => {
    const index = indexIn(address.name);
    if (body.spec && !options?.dryRun && !cluster.pods(index).every(hasIt)) restarted.add(index);
    return real.patch(address, body, type, options);
  };
  const base = contextFor({ api: real, namespace: "restamp" }, ["--canary=1", "--soak=30s"]);
  const context = through({ ...real, patch }, { ...base, scope: { ignoredNamespaces: [] } });

  cluster.runFor(warmUp);
  await takeTurn(context);
  cluster.runFor(passEvery);
  const editedAt = cluster.now;
  for (const tenant of tenants) cluster.write(tenant, "app", value);
  cluster.exits = 0;

  let [halted, blocked, endsAt] = [false, false, editedAt + longestChange];
  let reachedAllAfter: number | undefined;
  const isOver = () => reachedAllAfter !== undefined || (halted && quality !== "good");
  while (cluster.now < endsAt) {
    cluster.hasNodes = cluster.now - editedAt >= nodesAfter;
    cluster.runFor(isOver() ? 3 * passEvery : passEvery);
    const { halts, outcomes } = await takeTurn(context);
    cluster.settle();
    halted ||= halts.length > 0;
    blocked ||= outcomes.some(({ cause }) => cause === "halted");
    if (members.every((_, index) => cluster.pods(index).every(hasIt))) reachedAllAfter ??= cluster.now - editedAt;
    if (isOver()) endsAt = Math.min(endsAt, cluster.now + (isWatchedAfter ? aftermath : 0));
  }
  const readByChance = members.filter((_, index) => !restarted.has(index) && cluster.pods(index).some(hasIt)).length;
  return { reachedAllAfter, restarted: restarted.size, readByChance, halted, blocked, exits: cluster.exits };
}

/** Its kubelet restarts a container at once the first time, and then backs off, as a real one does. */
class NoisyCluster extends FleetCluster {
  exits = 0;
  private readonly lifetimes = new Map<string, number>();
  private readonly backOffs = new Map<string, { delay: number; until: number }>();

  constructor(
    private readonly seed: number,
    private readonly exitsEvery: number,
  ) {
    super(members);
    this.settle();
  }

  /** The controllers have nothing to do until a container ends or starts. */
  runFor(duration: number): void {
    for (const end = this.now + duration; this.now < end;) {
      this.now += 2000;
      const { version } = this;
      for (const tenant of tenants) {
        for (const pod of this.store(tenant).list("Pod"))
          if (this.runOf(pod)) this.supervise(indexIn(pod.metadata.name), pod);
      }
      if (this.version !== version || this.now >= end) this.settle();
    }
  }

  protected override supervise(index: number, pod: KubeObject): void {
    const { uid } = pod.metadata;
    const { values, since } = this.runOf(pod)!;
    const earlier = this.backOffs.get(uid);
    if (!pod.status.containerStatuses[0].state.running) {
      // One that crashes at its start stays in its back-off.
      if (earlier && this.now >= earlier.until && !values.app!.startsWith("crashes-")) this.start(index, pod);
      return;
    }
    const isDoomed = values.app!.startsWith("crashes later-");
    if (this.now - since < (isDoomed ? crashesAfter : this.lifetimes.get(uid)!)) return;

    if (!isDoomed) this.exits++;
    const isAgain = earlier !== undefined && this.now - since < backOffMemory;
    const delay = isAgain ? Math.min(2 * earlier.delay || 10_000, 5 * minute) : 0;
    this.backOffs.set(uid, { delay, until: this.now + delay });
    if (delay === 0) return this.restartContainer(index, pod, 1);
    const store = this.storeOf(index);
    const ended = { ...pod, status: exitedStatus(pod, 1, store.timestamp) };
    store.put({ ...pod, status: waitingStatus(ended, backOff, store.timestamp) });
  }

  protected override start(index: number, pod: KubeObject): void {
    super.start(index, pod);
    const { uid } = pod.metadata;
    const isFlaky = this.draw(uid) < flakyShare;
    this.lifetimes.set(uid, isFlaky ? -Math.log(1 - this.draw(`${uid} ${this.now}`)) * this.exitsEvery : Infinity);
  }

  /** Between 0 and 1, and the same for the same seed and subject. */
  private draw(subject: string): number {
    return hash("sha256", `${this.seed} ${subject}`, "buffer").readUInt32BE() / 2 ** 32;
  }
}

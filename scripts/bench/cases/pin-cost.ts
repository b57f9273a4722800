import { versionsIn } from "../../../src/core/kinds/pod-versions.ts";
import { Sandbox } from "../../../test/support/namespace.ts";
import { type KubeObject, podTemplate } from "../../../test/support/objects.ts";
import { installPins, untilPinsWork } from "../../../test/support/pins.ts";
import type { Bench } from "../bench.ts";
import { Fleet, placeOf } from "../fleet.ts";
import { createLivedIn } from "../lived-in.ts";
import { median, medianCost, percentile, reconcile, repeat } from "../measure.ts";
import { note } from "../report.ts";
import { pathOf, type Site, startSite } from "../site.ts";

const podsPerRun = 40;

export async function pinCost(bench: Bench): Promise<void> {
  const size = bench.scaled(1000);
  const site = await startSite();
  const probe = await Sandbox.create(site.endpoint);
  note(`creating ${size} lived-in workloads`);
  await new Fleet(site, (namespace, object) => createLivedIn(site, namespace, object)).growTo(size);
  await installPins(probe);
  await untilPinsWork(probe);
  await reconcile(site, bench.programs, `${size} adopted`, ["--pin"]);
  const { items } = await site.api.get("/apis/restamp.io/v1/pintables");
  const pinned = items.flatMap(({ revisions = {} }: KubeObject) => Object.keys(revisions)).length;
  if (pinned !== size) throw new Error(`${pinned} revisions are pinned, and not ${size}`);

  bench.report.heading(`pin-cost: ${size} lived-in Deployments, each pinned to a version of its ConfigMap`);
  await idlePass(bench, site, size);
  await podCreation(bench, site);
  await site.stop();
}

async function idlePass({ programs, report, settings }: Bench, site: Site, size: number): Promise<void> {
  const pass = (flags: string[]) => () => reconcile(site, programs, `${size} current`, flags);
  // Each of the two leaves its mark first.
  await inTurn(0, { plain: pass([]), pinned: pass(["--pin"]) });
  const pairs = await repeat(settings.runs * 3, (nth) => inTurn(nth, { plain: pass([]), pinned: pass(["--pin"]) }));
  report.cost("Idle pass", medianCost(pairs.map(({ plain }) => plain)));
  report.cost("With --pin", medianCost(pairs.map(({ pinned }) => pinned)));
  const ratio = (of: "seconds" | "cpuSeconds"): number =>
    median(pairs.map(({ plain, pinned }) => pinned[of] / plain[of]));
  report.target("Idle time with pins", ratio("seconds"), 1.1, " times");
  report.line("Its CPU", `${ratio("cpuSeconds").toFixed(2)} times`);
}

/** The policy applies to a whole cluster, so the baseline is a second control plane that lacks it. */
async function podCreation({ report, settings }: Bench, site: Site): Promise<void> {
  const { namespace, name } = placeOf(0);
  const bare = await startSite();
  await bare.api.post("/api/v1/namespaces", { metadata: { name: namespace } });
  const { revisions } = await site.api.get(`/apis/restamp.io/v1/namespaces/${namespace}/pintables/restamp`);
  const replicaSet = Object.keys(revisions)
    .find((key) => revisions[key][`ConfigMap/${name}`])!
    .split("/")[0]!;

  const timed = (where: Site, owner: string) => async (): Promise<number> => {
    const ownerReferences = [{ apiVersion: "apps/v1", kind: "ReplicaSet", name: "web-1", uid: owner }];
    const { spec } = podTemplate(name, { envFrom: [`ConfigMap/${name}`] });
    const start = performance.now();
    const pod = await where.api.post(pathOf("Pod", namespace), {
      metadata: { generateName: "web-", ownerReferences },
      spec,
    });
    const milliseconds = performance.now() - start;
    if (Boolean(versionsIn(pod.spec)) !== (owner === replicaSet)) throw new Error(`${owner} got the wrong sources`);
    return milliseconds;
  };
  const ways = { bare: timed(bare, "other-1"), ordinary: timed(site, "other-1"), pinned: timed(site, replicaSet) };
  const rounds = await repeat(settings.runs * podsPerRun, (nth) => inTurn(nth, ways));
  await bare.stop();
  const extra = (way: keyof typeof ways): number => median(rounds.map((round) => round[way] - round.bare));
  report.line("Creating a pod, with no policy", `${median(rounds.map(({ bare }) => bare)).toFixed(1)} ms`);
  report.target("More for an ordinary pod", extra("ordinary"), 10, " ms");
  report.line("More for a pinned pod", `${extra("pinned").toFixed(1)} ms`);
  // A busy machine stretches a difference, however the turns are taken. The quickest requests waited least for a core.
  const quickest = (way: keyof typeof ways): string =>
    percentile(
      rounds.map((round) => round[way]),
      0.1,
    ).toFixed(1);
  report.line(
    "The tenth percentile",
    `${quickest("bare")} ms with no policy, ${quickest("ordinary")} ordinary, ${quickest("pinned")} pinned`,
  );
}

/** Takes each step once. A different one goes first in each round, so that the order favours none. */
async function inTurn<K extends string, T>(round: number, steps: Record<K, () => Promise<T>>): Promise<Record<K, T>> {
  const names = Object.keys(steps) as K[];
  const results = {} as Record<K, T>;
  for (const nth of names.keys()) {
    const name = names[(round + nth) % names.length]!;
    results[name] = await steps[name]();
  }
  return results;
}

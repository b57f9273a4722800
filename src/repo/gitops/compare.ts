import { availableParallelism } from "node:os";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import pMap from "p-map";
import { groupBy, lowest, unique } from "../../util/lists.ts";
import { keyOf, type Manifest, type Manifests, type ObjectRef } from "../manifests/manifest.ts";
import { clipped } from "../manifests/render.ts";
import { controllerOf } from "./controllers.ts";
import { backlogOf, type Delay, delayFinder } from "./delays.ts";
import { asRenderError, BuildGraph, type GraphOptions, type Node, type Pair, type Result } from "./graph.ts";
import { isInChart } from "./helm.ts";
import { type Attempt, type NotRendered, shortfallOf, unsetVariableError } from "./not-rendered.ts";
import { matchesSearch, mayDeployMore, type ReachOptions, type Search, traitsOf } from "./reach.ts";
import { ChangedFiles } from "./revision.ts";
import { isPlainlyNoInput, untracedFiles } from "./untraced.ts";
import { sourcesDiffer, withoutVolatileChanges } from "./volatile.ts";

/** Both revisions, rendered as far as the change can reach. */
export interface Comparison {
  before: Manifests;
  after: Manifests;
  notRendered: NotRendered[];
  /** The number of builds that were not rendered because the change cannot affect them. */
  unreached: number;
  /** Whether something that could not be rendered might create the object. */
  mayProvide: (object: ObjectRef) => boolean;
  /** What keeps the change to an object from being deployed at once. */
  delayOf: (manifest: Manifest) => Delay | undefined;
  /** The objects that differ, or that only one revision has. */
  changed: Manifest[];
  changedFiles: string[];
}

export interface CompareOptions extends Pick<ReachOptions, "selectingKeys" | "sharingKeys"> {
  /** Renders every build, whether or not the change can reach it. */
  all: boolean;
  /** Says which other objects are needed to judge the change, given those that differ and all that are rendered. */
  searches: (changed: Record<"before" | "after", Manifest[]>, all: Manifest[]) => Search[];
}

/** Each level of applications takes a round or two, so only a chain that generates itself comes near this. */
const mostRounds = 100;

/** Renders what a change can reach, in rounds, since each round's output shows which builds the next one needs. */
export async function compareRevisions(
  base: GraphOptions,
  head: GraphOptions,
  options: CompareOptions,
): Promise<Comparison> {
  return new Comparer(base, head, options).run();
}

class Comparer {
  private readonly base: BuildGraph;
  private readonly head: BuildGraph;
  private readonly options: CompareOptions & ReachOptions;
  private readonly changed: ChangedFiles;
  private readonly searches = new Map<string, Search>();
  /** The builds that failed in either revision. They are left out of both, or the failure would look like a deletion. */
  private readonly failed = new Set<string>();

  constructor(base: GraphOptions, head: GraphOptions, options: CompareOptions) {
    [this.base, this.head] = [new BuildGraph(base), new BuildGraph(head)];
    this.changed = new ChangedFiles(base.revision, head.revision);
    const chartChanged = this.changed.names.some((name) =>
      [base, head].some(({ revision }) => isInChart(revision, name)),
    );
    this.options = { ...options, chartChanged };
  }

  async run(): Promise<Comparison> {
    for (let round = 0; round < mostRounds; round++) {
      const moved = [this.base.expand(this.failed), this.head.expand(this.failed)].includes(true);
      const pairs = this.pairs();
      const findDue = (): Pair[] => pairs.filter((pair) => !this.isRendered(pair) && this.isNeeded(pair));
      let due = findDue();
      // Once the graph has settled, what has changed so far says what else must be rendered.
      if (!moved && due.length === 0) {
        this.addSearches(pairs);
        due = findDue();
        if (due.length === 0) return this.result(pairs);
      }
      const first = lowest(
        due.map((pair) => this.priorityOf(pair)),
        0,
      );
      // While the graph still moves, a build's variables or values may be about to change.
      const batch = moved && first > 0 ? [] : due.filter((pair) => this.priorityOf(pair) === first);
      // The old revision goes first, because the new one may fetch from wherever that did.
      const inParallel = { concurrency: availableParallelism() };
      const olds = await pMap(batch, ({ base }) => base && this.attempt(base), inParallel);
      await pMap(batch, (pair, at) => this.renderHead(pair, olds[at]), inParallel);
    }
    throw new Error(`the applications were still generating new ones after ${mostRounds} rounds of rendering`);
  }

  private pairs(): Pair[] {
    return unique([...this.head.nodes.keys(), ...this.base.nodes.keys()]).map((id) => {
      const [base, head] = [this.base.nodes.get(id), this.head.nodes.get(id)];
      const nodes = [head, base].filter((node) => node !== undefined);
      const isTouched = nodes.some(({ plan }) => plan.paths.some((path) => this.changed.touches(path)));
      return { id, base, head, nodes, isTouched, isChanged: isTouched || base?.signature !== head?.signature };
    });
  }

  private isRendered({ id, base, head }: Pair): boolean {
    const isCurrent = (node: Node | undefined, { results }: BuildGraph): boolean =>
      !node || results.get(id)?.signature === node.signature;
    return isCurrent(base, this.base) && isCurrent(head, this.head);
  }

  private isNeeded(pair: Pair): boolean {
    if (this.options.all || pair.isChanged || this.head.results.has(pair.id)) return true;
    const { plan } = pair.head!;
    return plan.tool === "none" || plan.always || mayDeployMore(pair.head!, this.options) || this.isReached(pair);
  }

  private isReached({ nodes }: Pair, only?: Search["for"]): boolean {
    for (const search of this.searches.values()) {
      if ((only ?? search.for) === search.for && matchesSearch(nodes[0]!, search, this.options)) return true;
    }
    return false;
  }

  /** Builds that shape the graph go first, so that no folder is rendered alone when a controller deploys it. */
  private priorityOf({ nodes: [node] }: Pair): number {
    if (node!.plan.tool === "none") return 0;
    if (mayDeployMore(node!, this.options)) return node!.by ? 1 : 2;
    return node!.plan.tool === "kustomize" ? 3 : 4;
  }

  private async renderHead({ id, base, head, isChanged }: Pair, before: Result | undefined): Promise<void> {
    const isShared = !isChanged && !head!.plan.listsFiles;
    const after = isShared ? before : head && (await this.attempt(head));
    if (after && !before?.error) after.error ??= unsetVariableError(before?.output, after.output);
    const [old, now] = [before?.output?.objects, after?.output?.objects];
    if (old && now && base!.plan.tool === "helm" && sourcesDiffer(old, now)) {
      const again = (await this.attempt(base!)).output?.objects ?? old;
      if (!isDeepStrictEqual(old, again)) {
        const nowAgain = (await this.attempt(head!)).output?.objects ?? [];
        after!.output = { objects: withoutVolatileChanges([old, again], [now, nowAgain]) };
      }
    }
    if (base) this.base.results.set(id, before!);
    if (head) this.head.results.set(id, after!);
    if (before?.error || after?.error) this.failed.add(id);
    else this.failed.delete(id);
  }

  private async attempt({ plan, signature }: Node): Promise<Result> {
    // Parsing blocks the event loop, so it gets a turn before each build, in which a signal can be handled.
    await setImmediate();
    this.head.options.revision.workspace.tools.signal?.throwIfAborted();
    try {
      return { signature, output: await plan.render() };
    } catch (error) {
      return { signature, error: asRenderError(error) };
    }
  }

  private addSearches(pairs: Pair[]): void {
    // Variables can make up names, so they are needed even to tell whether the change reaches a Kustomization.
    const asking = pairs.filter((pair) => this.isRendered(pair) || pair.nodes[0]!.by?.kind === "Kustomization");
    const changed = changedObjects(this.base.objects, this.head.objects);
    const isFluxInput = ({ kind }: Manifest): boolean =>
      /^(ConfigMap|Secret|HelmChart|(Git|Helm|OCI)Repository|Bucket|ArtifactGenerator|ResourceSetInputProvider)$/.test(
        kind,
      );
    const found: Search[] = [
      ...asking
        .flatMap(({ nodes }) => nodes.flatMap(({ lookups }) => lookups))
        .flatMap(({ wanted, found }) => (found ? [] : { ...wanted, for: "provider" as const })),
      ...[...changed.before, ...changed.after]
        .filter(isFluxInput)
        .map(({ kind, namespace, name }) => ({ kind, namespace, name, for: "users" as const })),
      ...this.options.searches(changed, this.head.objects),
    ];
    for (const search of found) this.searches.set(`${search.for} ${keyOf(search)}`, search);
  }

  private result(pairs: Pair[]): Comparison {
    const rendered = pairs.filter((pair) => this.isRendered(pair));
    const [before, after] = [manifestsOf(this.base, this.failed), manifestsOf(this.head, this.failed)];
    const shortfalls = rendered.flatMap((pair) => this.notRendered(pair) ?? []);
    const admitted = rendered.filter(({ id, head }) => this.failed.has(id) || head?.build.gaps?.length);
    const untraced = untracedFiles([this.base, this.head], {
      names: this.changed.names,
      skipped: [...before.skipped, ...after.skipped],
      admitted: new Set(admitted.flatMap(({ nodes }) => nodes.flatMap(({ plan }) => plan.paths))),
      hasChangedSource: [...this.searches.values()].some((each) => each.for === "users"),
    });
    const unknown = rendered.filter(({ id, head }) => head && this.failed.has(id)).map(({ head }) => head!);
    // Texts are read now, because the files are gone by the time that the comparison is used.
    unknown.forEach(traitsOf);
    const mayProvide = (object: ObjectRef): boolean =>
      unknown.some((node) => node.plan.listsFiles || matchesSearch(node, { ...object, for: "provider" }, this.options));
    return {
      before,
      after,
      notRendered: [...shortfalls, ...untraced],
      unreached: pairs.length - rendered.length,
      mayProvide,
      delayOf: delayFinder(pairs),
      changed: Object.values(changedObjects(before.objects, after.objects)).flat(),
      changedFiles: this.changed.names,
    };
  }

  private notRendered(pair: Pair): NotRendered | undefined {
    const { id, base, head, isChanged } = pair;
    const { build, by, deployer, plan } = pair.nodes[0]!;
    const attemptOf = (node: Node | undefined, { results }: BuildGraph): Attempt | undefined =>
      node && { build: node.build, error: results.get(id)?.error };
    // What an ApplicationSet deploys is unknown until it is rendered, so any input may reach it.
    const isOpenEnded = plan.listsFiles && !this.changed.names.every(isPlainlyNoInput);
    const reach = isChanged ? "changed" : isOpenEnded || this.isReached(pair, "users") ? "reached" : "none";
    const backlog = backlogOf(pair, this.head.options.revision.root, this.changed.names);
    const shortfall =
      shortfallOf(attemptOf(base, this.base), attemptOf(head, this.head), reach !== "none") ??
      (backlog === undefined ? undefined : { state: "left" as const, reason: backlog });
    if (!shortfall) return undefined;
    const reason = clipped(this.head.options.revision.workspace.withoutScratch(shortfall.reason));
    return { where: build.where, by, deployer, reach, ...shortfall, reason };
  }
}

/** What a revision deploys, without the builds that `failed`. */
function manifestsOf(graph: BuildGraph, failed: ReadonlySet<string>): Manifests {
  const nodes = [...graph.nodes.values()];
  const outputs = nodes.flatMap(({ id }) => graph.results.get(id)?.output ?? []);
  const unrendered = new Set(nodes.flatMap(({ id, by }) => (by && failed.has(id) ? by.object : [])));
  // An entry point that some build reads, such as a values file, is not a skipped manifest.
  const skipped = nodes.flatMap(({ id, by }) =>
    (graph.results.get(id)?.output?.skipped ?? []).filter(
      ({ where }) => by || !graph.used.has(join(graph.options.revision.root, where)),
    ),
  );
  return {
    objects: graph.objects,
    unread: unique(outputs.flatMap(({ unread }) => unread ?? [])),
    skipped: unique(skipped),
    rendered: new Set(
      graph.objects.filter((each) => controllerOf(each) && !unrendered.has(each.object)).map(({ object }) => object),
    ),
  };
}

/** The objects that differ between the revisions, or that only one has. */
function changedObjects(before: Manifest[], after: Manifest[]): Record<"before" | "after", Manifest[]> {
  const placeOf = (manifest: Manifest): string =>
    `${keyOf(manifest)} ${manifest.where} ${manifest.deployer?.lineage.at(-1)}`;
  const without = (these: Manifest[], those: Manifest[]): Manifest[] => {
    const others = groupBy(those, placeOf);
    return these.filter(
      (each) => !others.get(placeOf(each))?.some(({ object }) => isDeepStrictEqual(object, each.object)),
    );
  };
  return { before: without(before, after), after: without(after, before) };
}

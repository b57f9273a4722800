import { basename, dirname, join } from "node:path";
import { groupBy } from "../../util/lists.ts";
import { type Deployer, keyOf, type Manifest, type ObjectRef, type Output } from "../manifests/manifest.ts";
import { RenderError } from "../manifests/render.ts";
import { ManifestError } from "../manifests/syntax.ts";
import { type Build, type BuildContext, failing, type Plan } from "./build.ts";
import { controllerOf } from "./controllers.ts";
import { type EntryPoint, findEntryPoints } from "./entry-points.ts";
import { artifactsOf, isArtifactGenerator } from "./flux/artifact.ts";
import { type Producer, productsOf } from "./producers.ts";

/** A build at its place in one revision's graph. */
export interface Node {
  /** The same in both revisions: the entry point, and each controller object on the way from it. */
  id: string;
  build: Build;
  plan: Plan;
  signature: string;
  /** The object that the build comes from. An entry point has none. */
  by?: Manifest;
  deployer?: Deployer;
  lookups: Lookup[];
}

/** An object that a build asked for. One that was not found may be in a build that is not rendered yet. */
interface Lookup {
  wanted: ObjectRef;
  found?: Manifest;
}

/** One build in both revisions. */
export interface Pair {
  id: string;
  base?: Node;
  head?: Node;
  nodes: Node[];
  /** The change alters a file that it reads. */
  isTouched: boolean;
  /** The change alters its files or its settings, or adds or removes it. */
  isChanged: boolean;
}

export interface Result {
  /** Of the node that was rendered. If the node's signature has changed since, it must be rendered again. */
  signature: string;
  output?: Output;
  error?: RenderError | ManifestError;
}

/** Each object under its kind, namespace and name, and then under its cluster. */
type Index = Map<string, Map<string, Manifest>>;

/** Where a controller object was deployed. */
type Above = Omit<Deployer, "application">;

/** What the entry points share in one call of `expand`. */
interface Round {
  excluded: ReadonlySet<string>;
  /** Lookups use the last round's index, since this round's is not complete until its end. */
  previous: Index;
  /** The controller objects that were followed. Two entry points of one cluster may both lead to one. */
  followed: Set<string>;
}

export interface GraphOptions extends Omit<BuildContext, "lookup"> {
  /** The files and folders in which entry points are looked for. */
  paths: string[];
  producers: readonly Producer[];
}

/**
 * The builds of one revision. Which builds exist depends on the output of others, so `expand` is called again after
 * each round of rendering, and follows the entry points as far as the results so far allow.
 */
export class BuildGraph {
  nodes = new Map<string, Node>();
  /** Everything that is deployed, from the builds that have been rendered. */
  objects: Manifest[] = [];
  /** The files and folders that some build reads or deploys. */
  used = new Set<string>();
  readonly results = new Map<string, Result>();
  readonly options: GraphOptions;
  private entryPoints: EntryPoint[];
  private readonly entryPaths: Set<string>;
  private readonly planned = new Map<string, Pick<Node, "build" | "plan" | "signature">>();
  private index: Index = new Map();
  /** For each lookup of this round, whether the finished index gives the same answer. */
  private checks: (() => boolean)[] = [];

  constructor(options: GraphOptions) {
    this.options = options;
    this.entryPoints = findEntryPoints(options.paths, options);
    this.entryPaths = new Set(this.entryPoints.map(({ path }) => path));
  }

  /** Returns whether another call could give another graph. The output of the `excluded` builds is not followed. */
  expand(excluded: ReadonlySet<string>): boolean {
    const round = { excluded, previous: this.index, followed: new Set<string>() };
    this.nodes = new Map();
    this.objects = [];
    this.used = new Set();
    this.index = new Map();
    this.checks = [];
    for (const entry of this.entryPoints) if (!this.used.has(entry.path)) this.follow(entry, round);

    // An entry point that deploys another deploys all that the other does, so it is heavier and is followed first.
    const order = this.entryPoints;
    this.entryPoints = order.toSorted((a, b) => b.weight - a.weight);
    const isReordered = this.entryPoints.some((entry, at) => entry !== order[at]);
    return isReordered || !this.checks.every((holds) => holds());
  }

  /** Adds an entry point and all that it deploys, and gives it its weight. */
  private follow(entry: EntryPoint, { excluded, previous, followed }: Round): void {
    const root = this.nodeOf(entry.build.where, entry.build);
    const top = clusterAt(entry);
    const deployed = new Set([entry.path]);
    const use = (path: string, node: Node): void => {
      if (node === root && path === entry.path) return;
      this.used.add(path);
      if (this.entryPaths.has(path)) deployed.add(path);
    };

    const visit = (siblings: Node[], ancestors: string[]): Manifest[] => {
      for (const node of siblings) {
        this.nodes.set(node.id, node);
        for (const path of node.plan.paths) use(path, node);
        for (const path of node.plan.folders) use(path, node);
      }
      const parent = siblings[0]!;
      const above = parent.deployer ?? top;
      const objects = this.outputOf(siblings, excluded);
      for (const manifest of objects) this.addToIndex(manifest, above.cluster);

      const children = objects
        .map((by) => (ancestors.includes(keyOf(by)) ? [] : this.childrenOf(by, parent, above, previous)))
        .filter(({ length }) => length > 0);
      // A cluster that was bootstrapped manages its own entry point, so only the object that does so is followed.
      const bootstrap =
        parent === root ? children.filter((nodes) => nodes.some((node) => reads(node, entry.path))) : [];
      const below = (bootstrap.length > 0 ? bootstrap : children).flatMap((nodes) => {
        const { by, deployer, signature } = nodes[0]!;
        const identity = `${top.cluster} ${deployer!.cluster} ${keyOf(by!)} ${signature}`;
        if (followed.has(identity)) return [];
        followed.add(identity);
        return visit(nodes, [...ancestors, keyOf(by!)]);
      });
      return parent === root && this.used.has(entry.path) ? below : objects.concat(below);
    };
    for (const manifest of visit([root], [])) this.objects.push(manifest);
    entry.weight = deployed.size;
  }

  /** The objects of one controller object's builds. Where two sources of an Application clash, the later one wins. */
  private outputOf(siblings: Node[], excluded: ReadonlySet<string>): Manifest[] {
    const outputs = siblings.map(({ id, deployer }) => {
      const objects = (!excluded.has(id) && this.results.get(id)?.output?.objects) || [];
      return deployer ? objects.map((manifest) => ({ ...manifest, deployer })) : objects;
    });
    if (outputs.length === 1) return outputs[0]!;
    return [...groupBy(outputs.flat(), keyOf).values()].map((same) => same.at(-1)!);
  }

  private addToIndex(manifest: Manifest, cluster: string): void {
    const add = (key: string): unknown =>
      this.index.set(key, (this.index.get(key) ?? new Map<string, Manifest>()).set(cluster, manifest));
    add(keyOf(manifest));
    const artifacts = isArtifactGenerator(manifest) ? [...artifactsOf(manifest, this.options.revision).keys()] : [];
    for (const name of artifacts) add(keyOf({ kind: "ExternalArtifact", namespace: manifest.namespace, name }));
    for (const product of productsOf(manifest, this.options.producers)) {
      const key = keyOf({ ...product, namespace: manifest.namespace });
      if (!this.index.get(key)?.has(cluster)) add(key);
    }
  }

  private childrenOf(by: Manifest, parent: Node, above: Above, index: Index): Node[] {
    const { cluster, hasDestination, lineage } = above;
    const buildsOf = controllerOf(by);
    if (!buildsOf) return [];
    const id = `${parent.id.replace(/#\d+$/, "")} > ${keyOf(by)}`;
    const lookups: Lookup[] = [];
    const lookup: BuildContext["lookup"] = (kind, namespace, name) => {
      const wanted = { kind, namespace, name };
      const found = find(wanted, by, cluster, index);
      lookups.push({ wanted, found });
      this.checks.push(() => find(wanted, by, cluster, this.index)?.object === found?.object);
      return found;
    };
    let builds: Build[];
    try {
      builds = [buildsOf(by, { lookup, ...this.options })].flat();
    } catch (error) {
      const plan = failing(asRenderError(error));
      builds = [{ where: by.where, namespace: by.namespace, settings: by.object.spec, plan: () => plan }];
    }
    return builds.map((build, at) => {
      const deployer = {
        cluster: build.cluster ?? cluster,
        hasDestination: hasDestination || build.cluster !== undefined,
        application: `${by.kind}/${by.name}`,
        lineage: [...lineage, id],
      };
      return this.nodeOf(`${id}#${at}`, build, { by, lookups, deployer });
    });
  }

  private nodeOf(id: string, given: Build, place: Pick<Node, "by" | "deployer" | "lookups"> = { lookups: [] }): Node {
    const signature = JSON.stringify([given.settings, given.where, given.namespace]);
    if (this.planned.get(id)?.signature !== signature)
      this.planned.set(id, { build: given, plan: this.planOf(given), signature });
    return { id, ...this.planned.get(id)!, ...place };
  }

  private planOf(build: Build): Plan {
    try {
      return build.plan();
    } catch (error) {
      const inputs = error instanceof ManifestError ? [error.file, build.where] : [build.where];
      return { ...failing(asRenderError(error)), paths: inputs.map((name) => join(this.options.revision.root, name)) };
    }
  }
}

/** The cluster that an entry point's folder stands for. */
function clusterAt({ isFile, build: { where } }: EntryPoint): Above {
  const folder = isFile ? dirname(where) : where;
  const cluster = basename(folder) === "flux-system" ? dirname(folder) : folder;
  return { cluster, hasDestination: false, lineage: folder.split("/") };
}

function reads({ plan }: Node, path: string): boolean {
  return plan.paths.includes(path) || plan.folders.includes(path);
}

/** The object that `by` gets when it asks for one in its cluster. */
function find(wanted: ObjectRef, by: Manifest, cluster: string, index: Index): Manifest | undefined {
  const byCluster = index.get(keyOf(wanted));
  // Two entry points may serve one cluster. They do not if each has its own copy of the object that is asking.
  const isSeparate = (other: string): boolean => index.get(keyOf(by))?.has(other) === true;
  return byCluster && (byCluster.get(cluster) ?? [...byCluster].find(([other]) => !isSeparate(other))?.[1]);
}

/** A fault in the repository fails one build. Any other error ends the run. */
export function asRenderError(error: unknown): RenderError | ManifestError {
  if (error instanceof RenderError || error instanceof ManifestError) return error;
  throw error;
}

import type { KubeObject } from "../../support/objects.ts";
import { applied, changedPaths, leavesOf, type Managed, patched, rendered } from "./fields.ts";

/** What all namespaces share: the clock, and the numbered changes that watches report. */
export class Cluster {
  now = Date.UTC(2030, 0, 1);
  readonly stores = new Map<string, Store>();
  readonly events: { type: "MODIFIED" | "DELETED"; object: KubeObject }[] = [];

  /** The last resourceVersion. */
  get version(): number {
    return this.events.length;
  }

  store(namespace: string): Store {
    if (!this.stores.has(namespace)) this.stores.set(namespace, new Store(this, namespace));
    return this.stores.get(namespace)!;
  }
}

const nothing: Managed = { leaves: new Map(), owners: [] };

/** The objects of one namespace. Each write makes a new object, so whoever read the old one still has it. */
export class Store {
  private readonly kinds = new Map<string, Map<string, KubeObject>>();
  private readonly managed = new Map<string, Managed>();

  constructor(
    private readonly cluster = new Cluster(),
    readonly namespace = "shop",
  ) {}

  get now(): number {
    return this.cluster.now;
  }

  set now(time: number) {
    this.cluster.now = time;
  }

  get version(): number {
    return this.cluster.version;
  }

  get timestamp(): string {
    return new Date(this.now).toISOString().replace(/\.\d+/, "");
  }

  get(kind: string, name: string): KubeObject | undefined {
    return this.kinds.get(kind)?.get(name);
  }

  list(kind: string): KubeObject[] {
    return [...(this.kinds.get(kind)?.values() ?? [])];
  }

  ownedBy({ metadata: { uid } }: KubeObject, kind: string): KubeObject[] {
    return this.list(kind).filter(({ metadata }) => metadata.ownerReferences[0].uid === uid);
  }

  apply(manager: string, { apiVersion, kind, metadata: { name, ...metadata }, ...rest }: KubeObject): void {
    const before = this.managed.get(`${kind}/${name}`) ?? nothing;
    const after = applied(before, manager, leavesOf({ metadata, ...rest }), this.timestamp);
    this.keep({ apiVersion, kind, metadata: { name } }, before, after);
  }

  patch(manager: string, kind: string, name: string, patch: object): void {
    const before = this.managed.get(`${kind}/${name}`)!;
    this.keep(this.get(kind, name)!, before, patched(before, manager, leavesOf(patch), this.timestamp));
  }

  /** A write whose ownership nobody asks about: a status, a pod or a revision. */
  put(object: KubeObject): KubeObject {
    const { kind, metadata } = object;
    const resourceVersion = String(this.version + 1);
    const birth = metadata.uid ? {} : { uid: resourceVersion.padStart(8, "0"), creationTimestamp: this.timestamp };
    const stored = { ...object, metadata: { ...metadata, ...birth, namespace: this.namespace, resourceVersion } };
    if (!this.kinds.has(kind)) this.kinds.set(kind, new Map());
    this.kinds.get(kind)!.set(metadata.name, stored);
    this.cluster.events.push({ type: "MODIFIED", object: stored });
    return stored;
  }

  delete(kind: string, name: string): void {
    const object = this.get(kind, name);
    if (!object) return;
    const metadata = { ...object.metadata, resourceVersion: String(this.version + 1) };
    this.cluster.events.push({ type: "DELETED", object: { ...object, metadata } });
    this.kinds.get(kind)?.delete(name);
    this.managed.delete(`${kind}/${name}`);
  }

  /** A function that puts the object back as it is now, with a new identity and its old write times, as Velero does. */
  backUp(kind: string, name: string): () => void {
    const [object, managed] = [this.get(kind, name)!, this.managed.get(`${kind}/${name}`)!];
    return () => {
      this.delete(kind, name);
      this.keep(object, nothing, managed);
    };
  }

  private keep({ apiVersion, kind, metadata: { name } }: KubeObject, before: Managed, after: Managed): void {
    const changed = [...changedPaths(before.leaves, after.leaves), ...changedPaths(after.leaves, before.leaves)];
    const counts = (path: string) =>
      path.startsWith("spec") || (kind === "Deployment" && path.startsWith("metadata\nannotations"));
    const { metadata: { uid, creationTimestamp, generation = 0 } = {}, status = {} } = this.get(kind, name) ?? {};
    const object = rendered(after);
    const identity = { name, uid, creationTimestamp, generation: generation + Number(changed.some(counts)) };
    this.managed.set(`${kind}/${name}`, after);
    this.put({ ...object, apiVersion, kind, metadata: { ...object.metadata, ...identity }, status });
  }
}

import type { KubeObject } from "../../support/objects.ts";
import { applied, changedPaths, leavesOf, type Managed, patched, rendered } from "./fields.ts";

export const namespace = "shop";

const nothing: Managed = { leaves: new Map(), owners: [] };

/** The objects of one namespace. Each write makes a new object, so whoever read the old one still has it. */
export class Store {
  now = Date.UTC(2030, 0, 1);
  /** The last resourceVersion. */
  version = 0;
  private readonly kinds = new Map<string, Map<string, KubeObject>>();
  private readonly managed = new Map<string, Managed>();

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
    const resourceVersion = String(++this.version);
    const birth = metadata.uid ? {} : { uid: resourceVersion.padStart(8, "0"), creationTimestamp: this.timestamp };
    const stored = { ...object, metadata: { ...metadata, ...birth, namespace, resourceVersion } };
    if (!this.kinds.has(kind)) this.kinds.set(kind, new Map());
    this.kinds.get(kind)!.set(metadata.name, stored);
    return stored;
  }

  delete(kind: string, name: string): void {
    this.version++;
    this.kinds.get(kind)?.delete(name);
    this.managed.delete(`${kind}/${name}`);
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

import type { Edit, Manager, SourceId } from "./history.ts";
import { ignoreKey, sourceManifest, split } from "./manifests.ts";
import type { Timeline } from "./oracle/timeline.ts";
import type { Data, World } from "./world.ts";

type Contents = Record<"data" | "labels" | "annotations", Data>;

/** Writes sources. It remembers a deleted one, and the next write brings it back. */
export class Editor {
  private readonly contents = new Map<SourceId, Contents>();
  private readonly existing = new Set<SourceId>();
  private chart = 0;

  constructor(
    private readonly world: World,
    private readonly timeline: Timeline,
  ) {}

  create(source: SourceId): Promise<void> {
    return this.write(source, "argo", "data", {});
  }

  edit({ source, key, value, by }: Edit): Promise<void> {
    return this.write(source, by, "data", { [key]: value });
  }

  mark(source: SourceId, mark: "plugin" | "chart" | "ignore", by: Manager): Promise<void> {
    const { labels, annotations } = this.contentsOf(source);
    if (mark === "chart") return this.write(source, by, "labels", { chart: `v${++this.chart}` });
    if (mark === "plugin") return this.write(source, by, "labels", { plugin: labels.plugin ? null : "yes" });
    return this.write(source, by, "annotations", { [ignoreKey]: annotations[ignoreKey] ? null : "true" });
  }

  async delete(source: SourceId): Promise<void> {
    if (!this.existing.delete(source)) return;
    await this.timeline.act("write", source, "person", () => this.world.delete(...split(source)));
  }

  private contentsOf(source: SourceId): Contents {
    const labels: Data = source === "Secret/login" ? {} : { plugin: "yes" };
    return this.contents.get(source) ?? { data: { a: "1", b: "1" }, labels, annotations: {} };
  }

  private write(source: SourceId, by: Manager, part: keyof Contents, change: Record<string, string | null>) {
    const before = this.contentsOf(source);
    const entries = Object.entries({ ...before[part], ...change }).filter(([, value]) => value !== null);
    const { data, ...metadata } = { ...before, [part]: Object.fromEntries(entries) };
    const manifest = sourceManifest(source, data, metadata);
    const patches = by === "person" && this.existing.has(source);
    this.contents.set(source, { data, ...metadata });
    this.existing.add(source);

    const encoded = Object.fromEntries(Object.keys(change).map((key) => [key, manifest.data[key] ?? null]));
    const patch = part === "data" ? { data: encoded } : { metadata: { [part]: change } };
    return this.timeline.act("write", source, by, async () => {
      if (!patches) await this.world.apply(by, manifest);
      // An apply leaves a field that another manager owns too.
      if (patches || Object.values(change).includes(null)) await this.world.patch(by, ...split(source), patch);
    });
  }
}

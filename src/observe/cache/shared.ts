import { hasNamespace } from "../../core/model/namespaces.ts";
import type { SharedSources, Source, SourceKind } from "../../core/model/source.ts";
import type { ManagedWorkload } from "../../core/selection/managed-workload.ts";
import { picksShared, type Rule } from "../../core/selection/rules.ts";
import { sharedRulesOf } from "../../core/selection/source-query.ts";
import { groupBy } from "../../util/lists.ts";
import type { Reader } from "../reader.ts";
import { readShared } from "../shared.ts";

/** The sources that workloads take from other namespaces. A write to any one of them drops all that was read. */
export class SharedSourceCache {
  /** By the namespace of their workloads. */
  readonly #rules = new Map<string, Rule[]>();
  /** By the rules that they were read for. `undefined` while a read is under way, or after one that failed. */
  readonly #results = new Map<string, SharedSources | undefined>();

  constructor(private readonly sourceKinds: readonly SourceKind[]) {}

  /** Unless what is cached `isTrusted`, it is read again. `isLive` tells whether it was. */
  async read(
    reader: Reader,
    sharing: ManagedWorkload[],
    isTrusted: boolean,
  ): Promise<{ shared: SharedSources | undefined; isLive: boolean }> {
    for (const [namespace, some] of groupBy(sharing, (workload) => workload.namespace)) {
      const others = this.#rules.get(namespace) ?? [];
      const rules = sharedRulesOf(some, this.sourceKinds).filter((rule) => !others.some(({ id }) => id === rule.id));
      this.#rules.set(namespace, [...others, ...rules]);
    }

    const key = sharedRulesOf(sharing, this.sourceKinds)
      .map(({ id }) => id)
      .sort()
      .join();
    const cached = isTrusted && this.#results.get(key);
    if (cached) return { shared: cached, isLive: false };
    this.#results.set(key, undefined);
    const shared = await readShared(reader, sharing);
    // An event during the read has taken the key out again.
    if (this.#results.has(key) && !shared?.hasFailed) this.#results.set(key, shared);
    return { shared, isLive: true };
  }

  /** Takes note of a write, and returns the namespaces whose workloads it may concern. */
  onWrite(source: Pick<Source, "kind" | "namespace" | "name" | "labels">): string[] {
    const { kind, namespace, name } = source;
    const wasShared = [...this.#results.values()].some(
      (shared) =>
        !shared ||
        shared.sources.some((each) => each.kind === kind && each.namespace === namespace && each.name === name),
    );
    const concerns = (rule: Rule): boolean =>
      picksShared(rule, source) || (wasShared && hasNamespace(rule.from, namespace));
    const concerned = [...this.#rules].filter(([, rules]) => rules.some(concerns)).map(([each]) => each);
    if (concerned.length > 0) this.forget();
    return concerned;
  }

  forget(): void {
    this.#results.clear();
  }
}

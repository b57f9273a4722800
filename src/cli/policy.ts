import { builtInKinds } from "../kinds/table.ts";
import { UsageError } from "../model/errors.ts";
import type { Policy, SelectionPolicy } from "../model/policy.ts";
import { sourceKindNames, sourceKinds } from "../model/source.ts";
import { kindCalled } from "../model/workload-ref.ts";
import { blaming, type Values } from "./options/option.ts";
import type { pacing } from "./options/pacing.ts";
import { annotationKeysOf, type reloader } from "./options/reloader.ts";
import type { selection, verdict } from "./options/rules.ts";

type SelectionOptions = Values<typeof selection> & Partial<Values<typeof reloader>>;
export type PolicyOptions = SelectionOptions & Values<typeof verdict> & Values<typeof pacing>;

export function selectionPolicyOf(options: SelectionOptions): SelectionPolicy {
  const ignoredKinds = options.ignoredWorkloadTypes.map((word) =>
    blaming("--ignored-workload-types", () => kindCalled(builtInKinds, word)),
  );
  const ignoredSources: string[] = options.resourcesToIgnore;
  const inScope = sourceKindNames.filter((kind) => !ignoredSources.includes(sourceKinds[kind].plural));
  if (inScope.length === 0) throw new UsageError("--resources-to-ignore: with both ignored there is nothing to do");
  return {
    kinds: builtInKinds.filter((kind) => !ignoredKinds.includes(kind)),
    keys: annotationKeysOf(options),
    autoReloadAll: options.autoReloadAll,
    sourceKinds: inScope,
    sourceSelector: options.resourceLabelSelector,
  };
}

export function policyOf(options: PolicyOptions): Policy {
  return { ...options, ...selectionPolicyOf(options), strategy: options.reloadStrategy };
}

import type { Policy, SelectionPolicy } from "../core/model/policy.ts";
import { providerClass, sourceKindNames, sourceKinds } from "../core/model/source.ts";
import { UsageError } from "../util/errors.ts";
import { kindsOf } from "./kinds.ts";
import type { Values } from "./options/option.ts";
import type { pacing } from "./options/pacing.ts";
import { annotationKeysOf, type reloader } from "./options/reloader.ts";
import type { selection, verdict } from "./options/rules.ts";

type SelectionOptions = Values<typeof selection> & Partial<Values<typeof reloader>>;
export type PolicyOptions = SelectionOptions & Values<typeof verdict> & Values<typeof pacing>;

export function selectionPolicyOf(options: SelectionOptions): SelectionPolicy {
  const ignoredSources: string[] = options.resourcesToIgnore;
  const inScope = sourceKindNames.filter((kind) =>
    kind === providerClass ? options.enableCsiIntegration : !ignoredSources.includes(sourceKinds[kind].plural),
  );
  if (inScope.length === 0) throw new UsageError("--resources-to-ignore: with both ignored there is nothing to do");
  return {
    kinds: kindsOf(options),
    keys: annotationKeysOf(options),
    autoReloadAll: options.autoReloadAll,
    sourceKinds: inScope,
    sourceSelector: options.resourceLabelSelector,
  };
}

export function policyOf(options: PolicyOptions): Policy {
  return { ...options, ...selectionPolicyOf(options), strategy: options.reloadStrategy };
}

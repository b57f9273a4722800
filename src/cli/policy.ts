import { rollout } from "../core/kinds/argo.ts";
import { customKindFlag } from "../core/kinds/custom.ts";
import { builtInKinds } from "../core/kinds/table.ts";
import type { Policy, SelectionPolicy } from "../core/model/policy.ts";
import { providerClass, sourceKindNames, sourceKinds } from "../core/model/source.ts";
import { isKindCalled, kindCalled } from "../core/model/workload-ref.ts";
import type { Kind } from "../core/model/workload.ts";
import { gitStrategy } from "../strategies/git/strategy.ts";
import { strategies } from "../strategies/table.ts";
import { webhookStrategy } from "../strategies/webhook.ts";
import { UsageError } from "../util/errors.ts";
import { shortHash } from "../util/hash.ts";
import { groupBy } from "../util/lists.ts";
import type { DelegateOptions } from "./delegate.ts";
import { blaming, type Values } from "./options/option.ts";
import type { pacing } from "./options/pacing.ts";
import { annotationKeysOf, type reloader } from "./options/reloader.ts";
import type { selection, verdict } from "./options/rules.ts";

type SelectionOptions = Values<typeof selection> & Partial<Values<typeof reloader>>;
export type PolicyOptions = SelectionOptions &
  Values<typeof verdict> &
  Values<typeof pacing> &
  Pick<DelegateOptions, "gitRepo" | "webhookUrl">;

export function selectionPolicyOf(options: SelectionOptions): SelectionPolicy {
  const ignoredSources: string[] = options.resourcesToIgnore;
  const inScope = sourceKindNames.filter((kind) =>
    kind === providerClass ? options.enableCsiIntegration : !ignoredSources.includes(sourceKinds[kind].plural),
  );
  if (inScope.length === 0) throw new UsageError("--resources-to-ignore: with both ignored there is nothing to do");
  const { autoReloadAll, wave, contentAnnotations } = options;
  const keys = annotationKeysOf(options);
  return {
    kinds: kindsOf(options),
    strategies,
    keys,
    autoReloadAll,
    wave,
    allowReload: options.allowReload,
    rerunJobs: options.rerunJobs,
    contentAnnotations,
    id: shortHash(JSON.stringify([keys, autoReloadAll, wave, contentAnnotations, options.config !== undefined]), 4),
    sourceKinds: inScope,
    sourceSelector: options.resourceLabelSelector,
  };
}

export function policyOf(options: PolicyOptions): Policy {
  const delegate = options.gitRepo ? gitStrategy : options.webhookUrl && webhookStrategy;
  return {
    ...options,
    ...selectionPolicyOf(options),
    canary: options.canary || undefined,
    strategy: options.reloadStrategy,
    delegate,
  };
}

/** The kinds of workload that an install looks after. */
function kindsOf({ isArgoRollouts, customKind, ignoredWorkloadTypes }: Values<typeof selection>): Kind[] {
  const kinds = [...builtInKinds, ...(isArgoRollouts ? [rollout] : []), ...customKind];
  // Two versions of a kind are the same objects, which would each be restarted twice.
  for (const [id, same] of groupBy(kinds, ({ name, resource }) => `${name}.${resource.apiVersion.split("/")[0]}`)) {
    if (same.length > 1) throw new UsageError(`${customKindFlag}: Restamp already looks after ${id}`);
  }
  const known = isArgoRollouts ? kinds : [...kinds, rollout];
  for (const word of ignoredWorkloadTypes) blaming("--ignored-workload-types", () => kindCalled(known, word));
  return kinds.filter((kind) => !ignoredWorkloadTypes.some((word) => isKindCalled(kind, word)));
}

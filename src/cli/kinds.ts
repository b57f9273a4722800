import { rollout } from "../core/kinds/argo.ts";
import { customKindFlag } from "../core/kinds/custom.ts";
import { builtInKinds } from "../core/kinds/table.ts";
import { isKindCalled, kindCalled } from "../core/model/workload-ref.ts";
import type { Kind } from "../core/model/workload.ts";
import { UsageError } from "../util/errors.ts";
import { groupBy } from "../util/lists.ts";
import { blaming, type Values } from "./options/option.ts";
import type { selection } from "./options/rules.ts";

/** The kinds of workload that an install looks after. */
export function kindsOf({ isArgoRollouts, customKind, ignoredWorkloadTypes }: Values<typeof selection>): Kind[] {
  const kinds = [...builtInKinds, ...(isArgoRollouts ? [rollout] : []), ...customKind];
  // Two versions of a kind are the same objects, which would each be restarted twice.
  for (const [id, same] of groupBy(kinds, ({ name, resource }) => `${name}.${resource.apiVersion.split("/")[0]}`)) {
    if (same.length > 1) throw new UsageError(`${customKindFlag}: Restamp already looks after ${id}`);
  }
  const known = isArgoRollouts ? kinds : [...kinds, rollout];
  for (const word of ignoredWorkloadTypes) blaming("--ignored-workload-types", () => kindCalled(known, word));
  return kinds.filter((kind) => !ignoredWorkloadTypes.some((word) => isKindCalled(kind, word)));
}

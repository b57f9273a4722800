import type { Strings } from "../core/model/objects.ts";
import type { DecisionContext, Policy } from "../core/model/policy.ts";
import type { Sources } from "../core/model/source.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import type { InstallSettings } from "../state/settings.ts";

export type WorkloadFilter = (workload: ManagedWorkload, sources: Sources) => boolean;

/** What a pass is given beside its view and its effects. */
export interface PassSettings {
  policy: Policy;
  /** The API server's time. */
  clock: () => number;
  /** What is known of the install and its key. */
  facts: Omit<DecisionContext, "policy" | "now">;
  /** What earlier passes have noted on the Lease. */
  notes: Strings;
  stateNamespace: string;
  /** Narrows what the pass acts on and reports, as a hook does. */
  filter?: WorkloadFilter;
  /** No flag keeps some workloads of a namespace from the pass. */
  seesAllWorkloads: boolean;
  /** The pass is a report for a person, who may have fewer rights than the install. */
  isPreview?: boolean;
  /** For an install: the settings that it publishes. */
  published?: InstallSettings;
  warnOnce: (message: string) => void;
}

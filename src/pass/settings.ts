import type { Strings } from "../core/model/objects.ts";
import type { DecisionContext, Policy } from "../core/model/policy.ts";
import type { Sources } from "../core/model/source.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import type { InstallSettings } from "../state/settings.ts";

export type WorkloadFilter = (workload: ManagedWorkload, sources: Sources) => boolean;

/** Lets a one-shot pass leave a mark, and read only what has been written since the last. */
export interface Marking {
  /** Stands for the release and all the settings that a pass judges by. */
  id: string;
  /** How often everything is read all the same. 0 is never. */
  resync: number;
  debug: (message: string) => void;
}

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
  /** It covers only some namespaces of the scope. */
  isPartial?: boolean;
  /** The pass is a report for a person, who may have fewer rights than the install. */
  isPreview?: boolean;
  /** For an install: the settings that it publishes. */
  published?: InstallSettings;
  marking?: Marking;
  warnOnce: (message: string) => void;
}

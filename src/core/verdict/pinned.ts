import type { Exposure } from "../model/change.ts";
import { own } from "../model/objects.ts";
import type { SourceId } from "../model/source.ts";
import type { Pod, Workload } from "../model/workload.ts";
import { isUsed } from "../selection/dependencies.ts";
import { isOtherContent, pinDigestOf, versionNameOf } from "../stamp/versions.ts";
import type { VerdictInput } from "./input.ts";

// What pins prove. A pinned pod's spec names its versions, which is exact, and comes before any reasoning from times.

type PinInput = Pick<VerdictInput, "pins" | "key">;

/** Whether the pod has the source's present content. `undefined` for a pod that reads the source itself. */
export function hasByPin(pod: Pod, { id, source, inUse }: Exposure, { pins, key }: PinInput): boolean | undefined {
  const version = own(pod.versions, id);
  if (version === undefined) return undefined;
  if (!source) return false;
  const pin = own(pins, id);
  return (
    version === versionNameOf(source, key) ||
    (pin?.version === version && pin.digest === pinDigestOf(source, inUse, key))
  );
}

/** Whether a new pod would get other content than the source has now. */
export function isPinnedElsewhere({ id, source, inUse }: Exposure, { pins, key }: PinInput): boolean {
  const pin = own(pins, id);
  return pin !== undefined && (!source || isOtherContent(pin, pinDigestOf(source, inUse, key)));
}

export function readsLive(pod: Pod, id: SourceId): boolean {
  return own(pod.versions, id) === undefined;
}

/** The sources that match the stamp although the workload is pinned to other content, as after `kubectl rollout undo`. */
export function undoneWithRevision(input: VerdictInput): SourceId[] {
  const { workload, dependencies, pins } = input;
  if (!pins || workload.kind.runsToCompletion) return [];
  return dependencies
    .filter(isUsed)
    .filter(({ id, source, keys }) => isPinnedElsewhere({ id, source, inUse: keys }, input))
    .map(({ id }) => id);
}

/** A revision with no pin gets the live sources, so a new one is the way out of any pin. */
export function restartCommand({ kind, namespace, name }: Workload): string {
  return `kubectl -n ${namespace} rollout restart ${kind.name.toLowerCase()}/${name}`;
}

import { describeFlaw, describeUnchecked } from "../core/model/causes.ts";
import type { Inspected } from "../core/model/inspection.ts";
import type { Verdict } from "../core/model/outcome.ts";
import type { Source, SourceId } from "../core/model/source.ts";
import { valuesOf } from "../core/stamp/source.ts";
import { flawOf, uncheckedIn } from "../core/verdict/validation.ts";
import { inspect } from "../observe/inspect.ts";
import { unknownPart } from "../repo/gitops/flux/references.ts";
import { isEncrypted } from "../repo/manifests/objects.ts";
import type { SourceView } from "./catalog.ts";
import type { SourceChange } from "./changes.ts";
import type { SourceManifest } from "./sources.ts";

/** Many workloads may share a source, which is parsed once. */
const known = new WeakMap<SourceManifest, Inspected>();

/** The verdict once the changed values have been parsed, as a pass would parse them. */
export function validated(verdict: Verdict, changes: SourceChange[], then: SourceView, now: SourceView): Verdict {
  let { reason } = verdict;
  for (const { id, change } of changes) {
    const source = change?.source;
    const inspected = source && !source.skipsValidation && inspectIn(now, id, source);
    if (!inspected) continue;
    const parsed = (key: string): boolean => inspectIn(then, id, source)?.syntax.get(key)?.type === "valid";
    // Where neither revision has a readable pair, something else fills it in.
    const isShown = ({ pair }: Partial<Inspected> = {}): boolean =>
      pair?.validity !== undefined && pair.key !== "unreadable";
    const pair = isShown(inspected) || isShown(inspectIn(then, id, source)) ? inspected.pair : undefined;
    const flaw = flawOf(change, { ...inspected, pair }, parsed, Date.now());
    if (flaw) return { ...verdict, outcome: "blocked", cause: "malformed", reason: describeFlaw(flaw) };
    reason = [reason, ...uncheckedIn(change, inspected).map(describeUnchecked)].join("; ");
  }
  return { ...verdict, reason };
}

/** `undefined` where the manifests do not show the values that the cluster will have. */
function inspectIn(view: SourceView, id: SourceId, source: Source): Inspected | undefined {
  const declared = view.declared.get(id);
  if (declared?.form !== "plain" || declared.isCombined || isEncrypted(declared.manifest.object)) return undefined;
  if (!known.has(declared)) {
    const shown = [...valuesOf(declared.kind, declared.object)].filter(
      ([, value]) => !unknownPart.test(Buffer.from(value).toString()),
    );
    known.set(declared, inspect(source, new Map(shown)));
  }
  return known.get(declared);
}

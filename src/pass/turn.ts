import { wholePassKey } from "../core/model/names.ts";
import { isConfidential } from "../core/model/source.ts";
import type { KeyFacts } from "../state/key.ts";
import { second } from "../util/duration.ts";
import type { Context } from "./context.ts";
import type { Coverage } from "./coverage.ts";
import { dryRunEffects } from "./effects.ts";
import { epochsOf } from "./epochs.ts";
import { pass } from "./pass.ts";
import type { PassResult } from "./result.ts";

/**
 * Takes the Lease, and makes a pass over the whole scope or some of its namespaces. A function chooses those only once
 * the Lease is held.
 */
export function takeTurn(context: Context, namespaces?: Coverage | (() => Coverage)): Promise<PassResult> {
  const { api, policy, effects, scope, stateNamespace, filter, isGuest, warnOnce } = context;
  return effects.withLease({ signal: context.signal }, async (lease) => {
    const started = performance.now();
    const only = typeof namespaces === "function" ? namespaces() : namespaces;
    const [keyFacts, view] = await Promise.all([keyFactsOf(context), context.openView(context, only)]);
    const notes = { ...lease.annotations };
    const epochs = epochsOf(lease, { policy, key: keyFacts.key, now: api.now() });
    effects.noteOnLease(
      only || filter ? epochs.notes : { ...epochs.notes, [wholePassKey]: `${Math.floor(api.now())}` },
    );

    const report = await pass(view, effects, {
      policy,
      clock: () => api.now(),
      facts: { ...epochs.facts, ...keyFacts, install: stateNamespace, isGuest, readings: context.readings },
      notes,
      stateNamespace,
      filter,
      seesAllWorkloads: !scope.workloads && !scope.workloadSelector,
      isPartial: only !== undefined,
      isPreview: context.readsAllPods,
      // A hook runs because something has changed, and a mark speaks for the whole scope.
      marking: only || filter || scope.workloads ? undefined : context.marking,
      published: context.settingsOf?.(policy),
      warnOnce,
    });
    return { ...report, only, stateNamespace, seconds: (performance.now() - started) / second };
  });
}

/** A pass that writes nothing. By default it shows what happens once every source has settled. */
export function previewPass(context: Context, namespaces?: Coverage, { settle = 0 } = {}): Promise<PassResult> {
  return takeTurn(
    { ...context, effects: dryRunEffects(context), readsAllPods: true, policy: { ...context.policy, settle } },
    namespaces,
  );
}

export function keyFactsOf({ key, policy, effects }: Context): Promise<KeyFacts> {
  return key || !policy.sourceKinds.some(isConfidential) ? Promise.resolve({ key }) : effects.ensureKey();
}

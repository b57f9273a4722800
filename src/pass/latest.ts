import type { HaltReport } from "../core/pacing/halts.ts";
import { byNamespace, renew } from "./coverage.ts";
import type { PassOutcome, PassResult } from "./result.ts";
import { storiesOf, type Story, type Told } from "./stories.ts";

/** What the passes have last said of each namespace, when most of them cover only some. */
export class Latest {
  readonly #outcomes = new Map<string, PassOutcome[]>();
  readonly #halts = new Map<string, HaltReport[]>();
  #pacing: Pick<Told, "promotions" | "canary"> = { promotions: [] };

  add({ only, outcomes, halts, promotions, canary }: PassResult): void {
    // Most workloads have no part in any change, and a loop should not hold on to their outcomes.
    const proven = new Set(promotions.flatMap(({ consumers }) => consumers.map(({ workload }) => workload)));
    const notable = outcomes.filter(
      ({ cause, steps, kind, name }) => cause !== "unchanged" || steps || proven.has(`${kind}/${name}`),
    );
    renew(
      this.#outcomes,
      only,
      byNamespace(notable, (some) => some),
    );
    renew(
      this.#halts,
      only,
      byNamespace(halts, (some) => some),
    );
    this.#pacing = { promotions, canary };
  }

  /** Those about which there is something to say. */
  get outcomes(): PassOutcome[] {
    return [...this.#outcomes.values()].flat();
  }

  get halts(): HaltReport[] {
    return [...this.#halts.values()].flat();
  }

  get stories(): Story[] {
    return storiesOf({ outcomes: this.outcomes, halts: this.halts, ...this.#pacing });
  }
}

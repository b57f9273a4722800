import { compareText, entryOf, groupBy, lowest, unique } from "../../util/lists.ts";
import type { Exposure } from "../model/change.ts";
import { type DecisionContext, provesRollouts } from "../model/policy.ts";
import { isConfidential, localId, type Source, type SourceId, splitSourceId } from "../model/source.ts";
import { idOf, pathOf, refOf } from "../model/workload.ts";
import { toKey } from "../stamp/digest.ts";
import { mostChangedKeys, versionOf } from "../stamp/values.ts";
import type { Decision } from "../verdict/decision.ts";
import { lately } from "../verdict/restart.ts";
import { type Part, partsOf, type Standing, standings } from "./consumers.ts";
import type { Halt } from "./halts.ts";

/**
 * One new value on its way to the workloads that use it, in the source's own namespace and in those of its copies.
 * Each changed key is promoted by itself, so that a key which is rewritten all the time hides nothing about another.
 */
export interface Promotion {
  /** By the id that it has in its own namespace. */
  source: SourceId;
  /** Absent for the whole source, where the changed keys are unknown. */
  key?: string;
  version: string;
  consumers: Consumer[];
  /** When its last consumer was done with it. */
  finishedAt?: number;
}

export interface Consumer extends Part {
  namespace: string;
  /** `Kind/name`. */
  workload: string;
  stage?: number;
  /** When a pass first saw it have or need this value. */
  since: number;
}

export interface PromotionContext extends DecisionContext {
  halts: Halt[];
  /** Whether the pass has seen every workload of this namespace. */
  covers: (namespace: string) => boolean;
}

/** Past this many proofs a wave is far larger than any budget, so no more are stored. */
const mostProofs = 400;

/** With no key, copies of a Secret are recognised within one pass alone, and nothing about them is stored. */
const passingKey = toKey(new Uint8Array());

/** The promotions as the stamps and the stored state show them. The gates and the state both come from here. */
export class Promotions {
  readonly #byId = new Map<string, Promotion>();
  readonly #byKey = new Map<string, Promotion[]>();
  /** The keys of each source that some promotion or halt is about. */
  readonly #keysAtStake = new Map<SourceId, Set<string>>();
  readonly #versions = new Map<Source, Map<string | undefined, string>>();
  /** Those that this pass has no news of, by source. A busy cluster has hundreds, so they are opened only on demand. */
  #dormant = new Map<SourceId, Promotion[]>();
  readonly #alone = new Map<string, boolean>();

  /** With `counting`, each restart among the decisions is taken for made. */
  constructor(
    stored: Promotion[],
    decisions: Decision[],
    private readonly context: PromotionContext,
    counting = false,
  ) {
    const takePart =
      provesRollouts(context.policy) || decisions.some(({ workload }) => workload.settings.stage !== undefined);
    const parts = (takePart ? decisions : []).flatMap((decision) =>
      partsOf(decision, context, counting).flatMap(([exposures, part]) =>
        exposures.map((exposure) => ({ decision, exposure, part })),
      ),
    );
    const judged = new Map(decisions.map(({ workload, seen }) => [pathOf(idOf(workload)), !seen.isUnjudged]));
    const namespaces = new Set(decisions.map(({ workload }) => workload.namespace));
    const isInSight = ({ namespace }: Consumer): boolean => namespaces.has(namespace) || context.covers(namespace);
    const mayChange = ({ consumers, finishedAt = context.now }: Promotion): boolean =>
      consumers.length === 0 || consumers.some(isInSight) || context.now - finishedAt >= lately;
    const inPlay = new Set([
      ...parts.map(({ exposure }) => localId(exposure.id)),
      ...stored.filter(mayChange).map(({ source }) => source),
    ]);
    const awake = stored.filter(({ source }) => inPlay.has(source));
    this.#dormant = groupBy(
      stored.filter(({ source }) => !inPlay.has(source)),
      ({ source }) => source,
    );
    for (const { source, key } of awake) this.#noteKeys(source, key === undefined ? [] : [key]);
    for (const { source, keys } of context.halts) this.#noteKeys(source, keys);
    for (const { exposure } of parts) this.#noteKeys(exposure.id, exposure.keys);

    const live = new Map<Promotion, Map<string, Consumer>>();
    for (const {
      decision: { workload },
      exposure,
      part,
    } of parts) {
      const consumer = {
        namespace: workload.namespace,
        workload: refOf(workload),
        stage: workload.settings.stage,
        since: context.now,
        ...part,
      };
      for (const promotion of this.of(exposure, workload.namespace)) {
        const consumers = entryOf(live, promotion, () => new Map<string, Consumer>());
        const other = consumers.get(consumerPath(consumer));
        if (!other || rankOf(consumer) < rankOf(other)) consumers.set(consumerPath(consumer), consumer);
      }
    }

    for (const { consumers: remembered, ...about } of awake) {
      const consumers = entryOf(live, this.#promotionOf(about), () => new Map<string, Consumer>());
      for (const before of remembered) {
        const path = consumerPath(before);
        const now = merged(before, consumers.get(path), judged.get(path) ?? context.covers(before.namespace));
        consumers.set(path, now);
      }
    }
    for (const [promotion, consumers] of live) promotion.consumers = [...consumers.values()];
  }

  /** The promotions that this takes part in. Where its keys are unknown, that is every one whose value the source holds. */
  of(exposure: Exposure, namespace: string): Promotion[] {
    const { source, keys, inUse } = exposure;
    const id = localId(exposure.id);
    this.#wake(id);
    if (!source) return [this.#promotionOf({ source: id, version: `gone from ${namespace}` })];
    const others = [...(this.#keysAtStake.get(id) ?? [])].filter((key) => inUse?.includes(key) ?? true);
    const whole = inUse && inUse.length <= mostChangedKeys ? inUse : [undefined];
    return unique(keys ?? [...whole, ...others]).map((key) =>
      this.#promotionOf({ source: id, key, version: this.#versionOf(source, key) }),
    );
  }

  /**
   * Whether this copy of a Secret is promoted by itself. Sharing waves and halts shows a tenant that its copy equals
   * another namespace's. So a copy gets one try at each value that is being rolled out elsewhere, and if it differs, it
   * shares nothing however it is rewritten.
   */
  standsAlone(exposure: Exposure, namespace: string): boolean {
    return this.of(exposure, namespace).some((promotion) => this.isAloneIn(promotion, namespace));
  }

  isAloneIn(promotion: Promotion, namespace: string): boolean {
    if (!isSecret(promotion)) return false;
    return entryOf(this.#alone, `${promotionId(promotion)} ${namespace}`, () => {
      const siblings = this.#byKey.get(keyId(promotion))!;
      const firstIn = ({ consumers }: Promotion): number =>
        lowest(
          consumers.filter((each) => each.namespace === namespace).map(({ since }) => since),
          Infinity,
        );
      const earlierTries = siblings
        .filter((each) => each !== promotion)
        .map(firstIn)
        .filter(Number.isFinite);
      const wasMissed = (other: Promotion): boolean => {
        const [began, hit] = [
          lowest(
            other.consumers.map(({ since }) => since),
            Infinity,
          ),
          firstIn(other),
        ];
        return earlierTries.some((at) => at >= began && at < hit);
      };
      return earlierTries.length > 0 && siblings.some((other) => this.#isLive(other) && wasMissed(other));
    });
  }

  /** What has to outlast this pass, oldest first. */
  toStore(): Promotion[] {
    const { now, key } = this.context;
    const open = [...this.#byId.values()].flatMap((promotion) => {
      const secret = isSecret(promotion);
      const consumers = worthStoring(promotion.consumers, secret);
      const finishedAt = isFinished(promotion) ? (promotion.finishedAt ?? now) : undefined;
      // A Secret's earlier values are the tries that its namespaces have had at the later ones.
      const isRemembered =
        now - (finishedAt ?? now) < lately ||
        (secret && this.#byKey.get(keyId(promotion))!.some((each) => this.#isLive(each)));
      return consumers.length > 0 && isRemembered && (key || !secret) ? { ...promotion, consumers, finishedAt } : [];
    });
    return [...open, ...[...this.#dormant.values()].flat()].sort(
      (a, b) => a.consumers[0]!.since - b.consumers[0]!.since || compareText(promotionId(a), promotionId(b)),
    );
  }

  #wake(source: SourceId): void {
    for (const { consumers, ...about } of this.#dormant.get(source) ?? []) {
      this.#noteKeys(source, about.key === undefined ? [] : [about.key]);
      this.#promotionOf(about).consumers = consumers;
    }
    this.#dormant.delete(source);
  }

  #isLive(promotion: Promotion): boolean {
    const isItsHalt = ({ source, values }: Halt): boolean =>
      localId(source) === promotion.source && values.some(({ version }) => version === promotion.version);
    return !isFinished(promotion) || this.context.halts.some(isItsHalt);
  }

  #promotionOf(about: Omit<Promotion, "consumers">): Promotion {
    const promotion = entryOf(this.#byId, promotionId(about), () => {
      const made = { ...about, consumers: [] };
      entryOf(this.#byKey, keyId(about), () => []).push(made);
      return made;
    });
    promotion.finishedAt ??= about.finishedAt;
    return promotion;
  }

  #versionOf(source: Source, key: string | undefined): string {
    const known = entryOf(this.#versions, source, () => new Map<string | undefined, string>());
    return entryOf(known, key, () =>
      versionOf(source, key === undefined ? undefined : [key], this.context.key ?? passingKey),
    );
  }

  #noteKeys(id: SourceId, keys: string[] = []): void {
    for (const key of keys) entryOf(this.#keysAtStake, localId(id), () => new Set<string>()).add(key);
  }
}

/** What a pass has seen for itself comes first. A proof does not expire, and what it could not see stays as it was. */
function merged(before: Consumer, live: Consumer | undefined, wasSeen: boolean): Consumer {
  if (!wasSeen) return live && before.standing === "left" ? live : before;
  if (live && (live.standing !== "left" || before.standing !== "proven")) return { ...live, since: before.since };
  return before.standing === "proven"
    ? before
    : { ...before, standing: "left", isAhead: undefined, stallsAt: undefined };
}

/** Of those that wait, one in each namespace is enough to tell its lowest stage. */
function worthStoring(consumers: Consumer[], isOfSecret: boolean): Consumer[] {
  const ordered = consumers.toSorted((a, b) => a.since - b.since || compareText(consumerPath(a), consumerPath(b)));
  const withStanding = (wanted: Standing): Consumer[] => ordered.filter(({ standing }) => standing === wanted);
  const firstInEach = (some: Consumer[]): Consumer[] =>
    [...groupBy(some, ({ namespace }) => namespace).values()].map(([first]) => first!);
  const kept = new Set([
    ...withStanding("failed"),
    ...withStanding("exposed"),
    ...withStanding("proven").slice(0, mostProofs),
    ...firstInEach(withStanding("waiting").sort((a, b) => (a.stage ?? 0) - (b.stage ?? 0))),
    ...(isOfSecret ? firstInEach(ordered) : []),
  ]);
  return ordered.filter((consumer) => kept.has(consumer));
}

export function isFinished({ consumers }: Promotion): boolean {
  return consumers.every(({ standing }) => standing === "proven" || standing === "left");
}

/** A workload may have several parts in one promotion, and the one that holds others back most counts. */
function rankOf({ standing, isAhead }: Consumer): number {
  return 2 * standings.indexOf(standing) + Number(isAhead === true);
}

function isSecret({ source }: Promotion): boolean {
  return isConfidential(splitSourceId(source).kind);
}

export function consumerPath({ namespace, workload }: Consumer): string {
  return `${namespace}/${workload}`;
}

function keyId({ source, key = "*" }: Pick<Promotion, "source" | "key">): string {
  return `${source} ${key}`;
}

function promotionId(promotion: Omit<Promotion, "consumers">): string {
  return `${keyId(promotion)} ${promotion.version}`;
}

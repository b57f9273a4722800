import { once } from "node:events";
import pMap from "p-map";
import { suspected } from "../core/model/outcome.ts";
import type { Context } from "../reconcile/context.ts";
import type { PassResult } from "../reconcile/result.ts";
import { second } from "../util/duration.ts";
import { pause } from "../util/sleep.ts";
import type { Alerts } from "./alerts.ts";
import { type Receipt, writeEvent } from "./events.ts";
import { newsFilter } from "./news.ts";
import { type Notice, toNotice } from "./notices.ts";

export interface HeraldSettings {
  events: boolean;
  alerts?: Alerts;
  /** The process lasts, so its own memory keeps a warning from repeating where no Event can. */
  lasting: boolean;
}

const parallelEvents = 16;
/** An API server that fails this many Events of one pass is spared the rest. */
const mostFailures = 16;
/** Once told to stop. With the last alerts it stays within a pod's 30 seconds of grace. */
const lastEventsWithin = 5 * second;

/** Tells people what is new in each pass, through Events and alerts. No pass waits for it. */
export class Herald {
  readonly #newsAmong = newsFilter();
  #telling = Promise.resolve();

  constructor(
    private readonly context: Context,
    private readonly settings: HeraldSettings,
  ) {}

  announce({ only, outcomes }: PassResult): void {
    if (this.context.dryRun) return;
    const news = this.#newsAmong(outcomes.filter(toNotice), only).map((outcome) => toNotice(outcome)!);
    if (news.length > 0) this.#telling = this.#telling.then(() => this.#tell(news));
  }

  /** Waits for what is still to be sent. */
  async close(): Promise<void> {
    const { signal } = this.context;
    const done = new AbortController();
    const stopping = signal.aborted ? Promise.resolve() : once(signal, "abort", { signal: done.signal });
    await Promise.race([this.#telling, stopping.then(() => pause(lastEventsWithin, done.signal))]);
    done.abort();
    await this.settings.alerts?.close();
  }

  async #tell(news: Notice[]): Promise<void> {
    const { events, alerts, lasting } = this.settings;
    const receipts = events ? await this.#writeEvents(news) : [];
    const isAlerted = ({ type, outcome }: Notice, index: number): boolean => {
      if (type === "Normal") return true;
      if (outcome.cause === suspected || receipts[index] === "known") return false;
      return lasting || receipts[index] === "written";
    };
    alerts?.add(news.filter(isAlerted));
  }

  async #writeEvents(news: Notice[]): Promise<Receipt[]> {
    const forbidden = new Set<string>();
    let failures = 0;
    const write = async (notice: Notice): Promise<Receipt> => {
      if (forbidden.has(notice.outcome.namespace)) return "forbidden";
      if (failures >= mostFailures) return "failed";
      const receipt = await writeEvent(this.context, notice);
      if (receipt === "forbidden") forbidden.add(notice.outcome.namespace);
      if (receipt === "failed") failures++;
      return receipt;
    };
    const receipts = await pMap(news, write, { concurrency: parallelEvents });
    if (forbidden.size > 0)
      this.context.warnOnce("Events are forbidden: grant create on events, or set --events=false");
    if (failures > 0) this.context.warnOnce("some Events could not be written; --log-level debug says why");
    return receipts;
  }
}

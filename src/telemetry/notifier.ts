import { once } from "node:events";
import pMap from "p-map";
import type { Context } from "../pass/context.ts";
import type { PassResult } from "../pass/result.ts";
import { second } from "../util/duration.ts";
import { pause } from "../util/sleep.ts";
import type { Alerts } from "./alerts.ts";
import { createDeduper } from "./dedupe.ts";
import { type EventResult, writeEvent } from "./events.ts";
import { type Notice, toNotice } from "./notices.ts";

export interface NotifierSettings {
  events: boolean;
  /** Who reports the Events. */
  identity: string;
  alerts?: Alerts;
  /** A long-running process de-duplicates warnings in memory. A one-shot run relies on the Event being new. */
  longRunning: boolean;
}

const parallelEvents = 16;
/** After this many failed writes, the pass's remaining Events are dropped. */
const maxFailures = 16;
/** How long Events may take after a stop signal. With the last alerts, this fits a pod's 30 s grace period. */
const shutdownTimeout = 5 * second;

/** Sends Events and alerts for each pass's new outcomes. It works in the background, so no pass waits for it. */
export class Notifier {
  readonly #dedupe = createDeduper();
  #sending = Promise.resolve();

  constructor(
    private readonly context: Context,
    private readonly settings: NotifierSettings,
  ) {}

  notify({ only, outcomes }: PassResult): void {
    const notices = this.#dedupe(outcomes.filter(toNotice), only).map((outcome) => toNotice(outcome)!);
    if (notices.length > 0) this.#sending = this.#sending.then(() => this.#send(notices));
  }

  /** Waits for what is still to be sent. */
  async close(): Promise<void> {
    const { signal } = this.context;
    const done = new AbortController();
    const stopping = signal.aborted ? Promise.resolve() : once(signal, "abort", { signal: done.signal });
    await Promise.race([this.#sending, stopping.then(() => pause(shutdownTimeout, done.signal))]);
    done.abort();
    await this.settings.alerts?.close();
  }

  async #send(notices: Notice[]): Promise<void> {
    const { events, alerts, longRunning } = this.settings;
    const results = events ? await this.#writeEvents(notices) : [];
    const shouldAlert = ({ type, outcome }: Notice, index: number): boolean => {
      if (type === "Normal") return true;
      if (outcome.cause === "suspected" || results[index] === "duplicate") return false;
      return longRunning || results[index] === "written";
    };
    alerts?.add(notices.filter(shouldAlert));
  }

  async #writeEvents(notices: Notice[]): Promise<EventResult[]> {
    const forbidden = new Set<string>();
    let failures = 0;
    const write = async (notice: Notice): Promise<EventResult> => {
      if (forbidden.has(notice.outcome.namespace)) return "forbidden";
      if (failures >= maxFailures) return "failed";
      const result = await writeEvent(this.context, this.settings.identity, notice);
      if (result === "forbidden") forbidden.add(notice.outcome.namespace);
      if (result === "failed") failures++;
      return result;
    };
    const results = await pMap(notices, write, { concurrency: parallelEvents });
    if (forbidden.size > 0)
      this.context.warnOnce("Events are forbidden: grant create on events, or set --events=false");
    if (failures > 0) this.context.warnOnce("some Events could not be written; --log-level debug says why");
    return results;
  }
}

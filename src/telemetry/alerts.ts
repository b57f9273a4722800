import { second } from "../util/duration.ts";
import type { Logger } from "../util/logger.ts";
import { post } from "../util/post.ts";
import { pause } from "../util/sleep.ts";
import { digestOf } from "./digest.ts";
import type { Notice } from "./notices.ts";
import { payloadFor } from "./sinks.ts";

export interface Receiver {
  url: URL;
  sink: string;
  proxy?: URL;
  additionalInfo?: string;
}

/** A queue behind the budget makes a pass every second, and each restarts a few. */
const quietPeriod = 30 * second;

/** Posts in the background. The first news goes at once, and what follows it is gathered into a digest. */
export class Alerts {
  readonly #closing = new AbortController();
  #gathered: Notice[] = [];
  #sending: Promise<void> | undefined;

  constructor(
    private readonly receiver: Receiver,
    private readonly log: Logger,
  ) {}

  add(notices: Notice[]): void {
    if (notices.length === 0) return;
    this.#gathered = this.#gathered.concat(notices);
    this.#sending ??= this.#send();
  }

  /** Sends what was gathered without waiting any longer. */
  async close(): Promise<void> {
    this.#closing.abort();
    await this.#sending;
  }

  async #send(): Promise<void> {
    const { url, sink, proxy, additionalInfo } = this.receiver;
    while (this.#gathered.length > 0) {
      const failure = await post(url, payloadFor(sink, digestOf(this.#gathered.splice(0), additionalInfo)), proxy);
      if (failure) this.log.warn(`an alert did not reach the webhook: ${failure}`);
      await pause(quietPeriod, this.#closing.signal);
    }
    this.#sending = undefined;
  }
}

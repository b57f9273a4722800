import { second } from "../util/duration.ts";
import type { Logger } from "../util/logger.ts";
import { post } from "../util/post.ts";
import { pause } from "../util/sleep.ts";
import { alertLines, payloadFor } from "./alert-message.ts";
import type { Notice } from "./notices.ts";

export interface AlertWebhook {
  url: URL;
  sink: string;
  proxy?: URL;
  additionalInfo?: string;
}

/** While restarts wait for the budget there is a pass every second, and one alert for each would flood the channel. */
const batchInterval = 30 * second;

/** Posts in the background. The first alert is sent at once, and later notices are batched. */
export class Alerts {
  readonly #closing = new AbortController();
  #queued: Notice[] = [];
  #sending: Promise<void> | undefined;

  constructor(
    private readonly webhook: AlertWebhook,
    private readonly log: Logger,
  ) {}

  add(notices: Notice[]): void {
    if (notices.length === 0) return;
    this.#queued = this.#queued.concat(notices);
    this.#sending ??= this.#send();
  }

  /** Sends the queued notices now. */
  async close(): Promise<void> {
    this.#closing.abort();
    await this.#sending;
  }

  async #send(): Promise<void> {
    const { url, sink, proxy, additionalInfo } = this.webhook;
    while (this.#queued.length > 0) {
      const failure = await post(url, payloadFor(sink, alertLines(this.#queued.splice(0), additionalInfo)), proxy);
      if (failure) this.log.warn(`an alert did not reach the webhook: ${failure}`);
      await pause(batchInterval, this.#closing.signal);
    }
    this.#sending = undefined;
  }
}

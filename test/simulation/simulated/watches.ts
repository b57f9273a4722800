import { setImmediate as nextTurn } from "node:timers/promises";
import type { Api, Query } from "../../../src/kube/api.ts";
import { ApiError } from "../../../src/kube/errors.ts";
import { kindAt, shown } from "./api.ts";
import type { Cluster } from "./store.ts";

/** Watches that bring events only when told to, so that a history decides how far a cache lags. */
export class Watches {
  /** Each open watch, as the function that wakes it. It ends with the error that it is given. */
  private readonly open = new Set<(error?: Error) => void>();

  constructor(private readonly cluster: Cluster) {}

  readonly watch = this.events.bind(this) as Api["watch"];

  async deliver(): Promise<void> {
    for (const wake of this.open) wake();
    await nextTurn();
  }

  /** Ends every watch with this status, and waits until all are back. */
  async break(status: number): Promise<void> {
    const count = this.open.size;
    for (const wake of this.open) wake(new ApiError("the watch broke", { status }));
    do await new Promise((resolve) => setTimeout(resolve, 20));
    while (this.open.size < count);
  }

  private async *events(query: Query, version: string | undefined, signal: AbortSignal, onOpen?: () => void) {
    const { events } = this.cluster;
    let next = Number(version ?? events.length);
    let resolve: (error?: Error) => void = () => undefined;
    const wake = (error?: Error) => resolve(error);
    signal.addEventListener("abort", () => wake());
    onOpen?.();
    this.open.add(wake);
    try {
      while (!signal.aborted) {
        const error = await new Promise<Error | undefined>((woken) => (resolve = woken));
        if (error) throw error;
        while (!signal.aborted && next < events.length) {
          const { type, object } = events[next++]!;
          const isWanted =
            object.kind === kindAt(query) && [undefined, object.metadata.namespace].includes(query.namespace);
          if (isWanted) yield { type, object: shown(object, query) };
        }
      }
    } finally {
      this.open.delete(wake);
    }
  }
}

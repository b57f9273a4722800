import { createLogUpdate } from "log-update";
import { second } from "../util/duration.ts";
import type { Output } from "./io.ts";

/** A report that redraws itself in place on a terminal. It is drawn anew each second, so that its times move. */
export class Screen {
  #update: ReturnType<typeof createLogUpdate> | undefined;
  #render: (() => string) | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly stdout: Output) {}

  show(render: () => string): void {
    // A hidden cursor would stay hidden after a kill.
    this.#update ??= createLogUpdate(this.stdout as NodeJS.WriteStream, { showCursor: true });
    this.#timer ??= setInterval(() => this.#draw(), second).unref();
    this.#render = render;
    this.#draw();
  }

  /** Keeps what `write` prints above the report. */
  above(write: () => void): void {
    this.#update?.clear();
    write();
    this.#draw();
  }

  /** Takes the report off the terminal. */
  close(): void {
    clearInterval(this.#timer);
    this.#update?.clear();
    this.#update = this.#render = this.#timer = undefined;
  }

  #draw(): void {
    if (!this.#render) return;
    const lines = this.#render().trimEnd().split("\n");
    // The most urgent story is at the top, so that is the end to keep. The cursor takes a line too.
    const room = Math.max(2, (this.stdout.rows || Infinity) - 1);
    const shown =
      lines.length > room ? [...lines.slice(0, room - 1), `(${lines.length - room + 1} more lines)`] : lines;
    this.#update!(shown.join("\n"));
  }
}

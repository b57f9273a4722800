import type { Reading } from "../core/model/check.ts";
import type { Probe } from "../core/pacing/probes.ts";
import type { CheckReader } from "../observe/checks/read.ts";
import { minute } from "../util/duration.ts";

/** Longer than the longest interval. What has to last longer than a process is in the stamp. */
const keptFor = 20 * minute;

/** Takes the readings that passes ask for. It starts them once the Lease is free, and no pass ever waits for one. */
export class Prober {
  readonly #readings = new Map<string, Reading>();
  /** Under way, or not yet seen by a pass. */
  readonly #fresh = new Map<string, Reading | undefined>();

  constructor(
    private readonly reader: CheckReader,
    /** Asks for a pass over this namespace, in so many milliseconds. */
    private readonly askForPass: (namespace: string, delay: number) => void,
  ) {}

  /** The readings for the next pass. They do not change while it runs. */
  readings(): ReadonlyMap<string, Reading> {
    for (const [id, reading] of this.#fresh) {
      if (!reading) continue;
      this.#readings.set(id, reading);
      this.#fresh.delete(id);
    }
    for (const [id, { at }] of this.#readings) if (this.reader.api.now() - at > keptFor) this.#readings.delete(id);
    return this.#readings;
  }

  start(probes: Probe[]): void {
    for (const probe of probes.filter(({ id }) => !this.#fresh.has(id))) {
      const delay = probe.dueAt - this.reader.api.now();
      if (delay > 0) this.askForPass(probe.workload.namespace, delay);
      else void this.#read(probe);
    }
  }

  async #read(probe: Probe): Promise<void> {
    this.#fresh.set(probe.id, undefined);
    // An install with no checks never loads their code.
    const { takeReading } = await import("../observe/checks/read.ts");
    this.#fresh.set(probe.id, await takeReading(this.reader, probe));
    this.askForPass(probe.workload.namespace, 0);
  }
}

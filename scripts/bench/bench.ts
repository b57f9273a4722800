import { Fleet } from "./fleet.ts";
import { type Cost, measure, type Programs } from "./measure.ts";
import { note, type Report } from "./report.ts";
import { startSite } from "./site.ts";

export const fewWorkloads = 15;

export interface Settings {
  /** The size of the reference fleet. Every other count is in proportion to it. */
  workloads: number;
  runs: number;
  /** The path of a Reloader binary. */
  peer?: string;
}

/** What the cases share. The fleet is built when the first case asks for it. */
export class Bench {
  /** The idle pass over the reference fleet, once it has been measured. */
  idle?: Cost;
  #fleet?: Fleet;

  constructor(
    readonly settings: Settings,
    readonly programs: Programs,
    readonly report: Report,
  ) {}

  /** A count that is meant for the full-size benchmark. */
  scaled(count: number): number {
    return Math.ceil((count * this.settings.workloads) / 5000);
  }

  /** The reference fleet, in which only a few workloads have opted in at first. */
  async fleet(): Promise<Fleet> {
    if (this.#fleet) return this.#fleet;
    note(`creating ${this.settings.workloads} workloads and their sources`);
    this.#fleet = new Fleet(await startSite());
    await this.#fleet.growTo(this.settings.workloads, fewWorkloads);
    await this.#fleet.addHelmReleases(this.scaled(2000));
    return this.#fleet;
  }

  /** The fleet with every workload opted in and stamped. */
  async adoptedFleet(): Promise<Fleet> {
    const fleet = await this.fleet();
    await fleet.optAllIn();
    await measure(fleet.site, this.programs, [this.programs.restamp, "reconcile"]);
    return fleet;
  }

  async close(): Promise<void> {
    await this.#fleet?.site.stop();
    this.#fleet = undefined;
  }
}

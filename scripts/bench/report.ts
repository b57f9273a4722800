import type { Cost } from "./measure.ts";

/** Prints each figure as it comes, and remembers the targets that were missed. */
export class Report {
  readonly missed: string[] = [];

  heading(text: string): void {
    console.log(`\n${text}`);
  }

  line(label: string, text: string): void {
    console.log(`  ${label.padEnd(34)} ${text}`);
  }

  cost(label: string, { seconds, cpuSeconds, peakMiB, requests, readMB }: Cost): void {
    const time = `${seconds.toFixed(2)} s, ${cpuSeconds.toFixed(2)} s of CPU`;
    this.line(label, `${time}, peak ${peakMiB.toFixed(0)} MiB, ${requests} requests, ${readMB.toFixed(1)} MB read`);
  }

  target(label: string, value: number, most: number, unit = ""): void {
    const met = value <= most;
    if (!met) this.missed.push(label);
    this.line(label, `${Number(value.toPrecision(3))}${unit}, at most ${most}${unit}: ${met ? "met" : "MISSED"}`);
  }
}

export function note(text: string): void {
  console.error(`(${text})`);
}

import { readFileSync } from "node:fs";

export interface Usage {
  peakMiB: number;
  residentMiB: number;
  /** Everything that it read, from sockets and files alike. */
  readMB: number;
  cpuSeconds: number;
}

/** What Linux says a process has used so far. `getrusage` would report a parent's peak memory as its child's. */
export function usageOf(pid: number): Usage {
  const read = (file: string): string => readFileSync(`/proc/${pid}/${file}`, "utf8");
  const text = read("status") + read("io");
  const field = (name: string): number => Number(new RegExp(`^${name}:\\s+(\\d+)`, "m").exec(text)![1]);
  const [user, system] = read("stat").split(") ")[1]!.split(" ").slice(11, 13).map(Number);
  return {
    peakMiB: field("VmHWM") / 1024,
    residentMiB: field("VmRSS") / 1024,
    readMB: field("rchar") / 1e6,
    cpuSeconds: (user! + system!) / 100,
  };
}

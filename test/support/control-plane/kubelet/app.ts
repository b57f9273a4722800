import type { Config } from "./config.ts";
import { valuesTaken } from "./references.ts";

/** When a container becomes ready and when it crashes, in milliseconds from its start. `Infinity` is never. */
export interface Behaviour {
  readyAfter: number;
  crashAfter: number;
  /** It is gone before the kubelet first looks, so no status ever shows it running. */
  crashesUnseen: boolean;
}

/**
 * What the simulated app does, which the values that it takes from its sources decide:
 *
 * - `crash` exits at once.
 * - `crash-after-Ns` runs for N seconds, and is Ready meanwhile unless a probe's initial delay is longer. N may be 0
 *   or a fraction.
 * - `never-ready` runs, and stands for an app whose readiness probe always fails.
 */
export function behaviourOf(podSpec: any, config: Config): Behaviour {
  const values = valuesTaken(podSpec, config);
  const lifetimes = values.flatMap((value) => /^crash-after-(\d+(?:\.\d+)?)s$/.exec(value)?.[1] ?? []).map(Number);
  const delays = podSpec.containers.map(({ readinessProbe }: any) => readinessProbe?.initialDelaySeconds ?? 0);
  return {
    readyAfter: values.includes("never-ready") ? Infinity : Math.max(...delays) * 1000,
    crashAfter: Math.min(...lifetimes) * 1000,
    crashesUnseen: values.includes("crash"),
  };
}

/** A container's ID carries its schedule, so the pod's status alone tells the kubelet what is due. */
export function containerIdFor(record: string, { readyAfter, crashAfter }: Behaviour, now: number): string {
  return `simulated://${record}?readyAt=${now + readyAfter}&crashAt=${now + crashAfter}`;
}

export function scheduleOf(containerId: string): { readyAt: number; crashAt: number } {
  const query = new URLSearchParams(containerId.split("?")[1]);
  return { readyAt: Number(query.get("readyAt") ?? Infinity), crashAt: Number(query.get("crashAt") ?? Infinity) };
}

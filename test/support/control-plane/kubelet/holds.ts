import type { KubeObject } from "../api.ts";

// These settings are annotations on a namespace, so that a test in any process can change them.

export const holds = ["starts", "terminations", "jobs", "back-offs"] as const;
export type Hold = (typeof holds)[number];

export const backOffAnnotation = "kubelet.test/first-back-off-ms";

export function holdAnnotation(hold: Hold): string {
  return `kubelet.test/hold-${hold}`;
}

export function holdsOn(namespace: KubeObject): Set<Hold> {
  return new Set(holds.filter((hold) => namespace.metadata.annotations?.[holdAnnotation(hold)] === "true"));
}

/** As on a real node, the first restart is immediate, and then the wait doubles from ten seconds to five minutes. */
export function backOffMs(namespace: KubeObject, restartCount: number): number {
  if (restartCount === 0) return 0;
  if (holdsOn(namespace).has("back-offs")) return Infinity;
  const first = Number(namespace.metadata.annotations?.[backOffAnnotation] ?? 10_000);
  return Math.min(first * 2 ** (restartCount - 1), 300_000);
}

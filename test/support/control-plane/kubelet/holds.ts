import type { KubeObject } from "../api.ts";

export const holds = ["starts", "terminations", "jobs"] as const;
export type Hold = (typeof holds)[number];

/** Holds are annotations on a namespace, so that a test in any process can set them. */
export function holdAnnotation(hold: Hold): string {
  return `kubelet.test/hold-${hold}`;
}

export function holdsOn(namespace: KubeObject): Set<Hold> {
  return new Set(holds.filter((hold) => namespace.metadata.annotations?.[holdAnnotation(hold)] === "true"));
}

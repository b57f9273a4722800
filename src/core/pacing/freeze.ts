/** A person has stopped all restarts, in the cluster or in one namespace. */
export interface Freeze {
  /** Absent for the whole cluster. */
  namespace?: string;
  reason: string;
  at: number;
  /** Absent when it lasts until it is lifted. */
  until?: number;
  by?: string;
}

export function freezesInForce(freezes: Freeze[], now: number): Freeze[] {
  return freezes.filter(({ until = Infinity }) => until > now);
}

/** The freezes over a namespace, the one that ends last first. */
export function freezesOver(namespace: string, freezes: Freeze[]): Freeze[] {
  const end = ({ until }: Freeze): number => until ?? Number.MAX_SAFE_INTEGER;
  return freezes.filter((freeze) => (freeze.namespace ?? namespace) === namespace).sort((a, b) => end(b) - end(a));
}

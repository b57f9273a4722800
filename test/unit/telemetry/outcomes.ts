import type { PassOutcome, PassResult } from "../../../src/pass/result.ts";

/** `path` is `namespace/name`. */
export function outcome(path: string, fields: Partial<PassOutcome> = {}): PassOutcome {
  const [namespace, name] = path.split("/") as [string, string];
  const verdict = { outcome: "current" as const, cause: "unchanged", reason: "nothing changed", changed: [] };
  return { kind: "Deployment", namespace, name, uid: path, ...verdict, ...fields };
}

export function restarted(path: string, fields: Partial<PassOutcome> = {}): PassOutcome {
  const changed = ["Secret/db"];
  return outcome(path, { outcome: "restarted", cause: "changed", reason: "Secret/db changed", changed, ...fields });
}

export function result(outcomes: PassOutcome[], fields: Partial<PassResult> = {}): PassResult {
  return {
    only: undefined,
    seconds: 0.1,
    outcomes,
    errors: [],
    busy: [],
    halts: [],
    promotions: [],
    freezes: [],
    stateNamespace: "restamp",
    ...fields,
  };
}

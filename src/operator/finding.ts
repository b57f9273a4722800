/** Something that is wrong with an install, or that could not be checked. */
export interface Finding {
  check:
    | "state"
    | "rights"
    | "passes"
    | "rivals"
    | "annotations"
    | "rules"
    | "unmanaged"
    | "halts"
    | "tasks"
    | "pins"
    | "checks";
  level: "problem" | "note" | "unchecked";
  what: string;
  fix: string;
}

export type Found = Omit<Finding, "check">;

export function problem(what: string, fix: string): Found {
  return { level: "problem", what, fix };
}

export function unchecked(what: string): Found {
  return { level: "unchecked", what, fix: "Run doctor with the right that this names" };
}

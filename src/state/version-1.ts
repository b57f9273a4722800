import { own } from "../core/model/objects.ts";
import type { Approval } from "../core/pacing/approval.ts";
import type { Halt } from "../core/pacing/halts.ts";

// Opens the state of format version 1. No other file knows that format. Entries that are not named here are the same.

interface Halt1 extends Omit<Halt, "values"> {
  inUse?: string[];
  /** A Secret's `local` was under its UID, and `shared` under Restamp's key. */
  version?: { local: string; shared?: string };
}

const migrations: Record<string, (value: never) => unknown> = {
  halts: (halts: Halt1[]): Halt[] =>
    halts.map(({ inUse, version, ...halt }) => ({
      ...halt,
      values: version ? [{ keys: halt.keys ?? inUse, version: version.shared ?? version.local }] : [],
      byUid: (version && !version.shared) || undefined,
    })),
  approvals: (approvals: Omit<Approval, "passes">[]): Approval[] =>
    approvals.map((each) => ({ ...each, passes: ["hold"], byUid: true })),
};

/** The entry's value in today's format, which the caller has yet to validate. `undefined` if it has another shape. */
export function entryFromVersion1(name: string, value: unknown): unknown {
  try {
    return own(migrations, name)?.(value as never) ?? value;
  } catch {
    return undefined;
  }
}

import type { Change, Exposure } from "../model/change.ts";
import { emptyKeysOf } from "../stamp/empty.ts";
import { type Decision, defer, restartOf } from "../verdict/decision.ts";

/** The pods may be all that still knows the value of a key that has been emptied, so they are not replaced. */
export function blankGate(decisions: Decision[]): Decision[] {
  return decisions.map((decision) => {
    const blanked = restartOf(decision)
      ?.changes.flatMap(emptiedBy)
      .find(({ source, keys }) => keys?.length && !source?.allowsEmpty);
    return blanked ? defer(decision, { type: "blank", source: blanked.id, keys: blanked.keys! }) : decision;
  });
}

function emptiedBy(change: Change): Exposure[] {
  const { id, how, source, emptied, members = [] } = change;
  if (emptied) return [{ id, source, keys: emptied }];
  return (how === "unseen" ? [change] : members).flatMap(whollyEmpty);
}

/** Where the stamp does not say what a Secret held, only one with no value in use left is taken to be emptied. */
function whollyEmpty({ id, source, inUse }: Exposure): Exposure[] {
  const wasEdited = source && (source.touched?.at ?? 0) > source.createdAt;
  const keys = wasEdited ? emptyKeysOf(source, inUse) : [];
  return keys.length === (inUse ?? source?.keys)?.length ? [{ id, source, keys }] : [];
}

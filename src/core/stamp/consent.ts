// Consent that is given or withdrawn is no change of content. These tell it from a source that came or went.

import { wholeSecond } from "../../util/duration.ts";
import { isSharedId, type Source } from "../model/source.ts";
import type { Dependency } from "../selection/dependencies.ts";
import type { Group } from "./groups.ts";

/** When the stamp was recorded, and since when the central rules have been what they are. */
export interface ConsentTimes {
  recordedAt?: number;
  rulesSince?: number;
}

/** Whether a shared source that the stamp lacks was created, labelled or edited while it was already shared. */
export function cameWithConsent({ createdAt, touched, sharedAt }: Source, times: ConsentTimes): boolean {
  const writtenAt = touched?.at ?? createdAt;
  if (times.recordedAt === undefined) return true;
  if (writtenAt < wholeSecond(times.recordedAt)) return false;
  if (sharedAt === undefined) return writtenAt >= (times.rulesSince ?? 0);
  return sharedAt <= createdAt || sharedAt < writtenAt;
}

/** The members that a group had when it was recorded, if only consent has changed since. */
export function beforeConsentChanged(group: Group, times: ConsentTimes): Group {
  const isRecent = ({ sharedAt, touched }: Source): boolean =>
    Math.max(sharedAt ?? 0, touched?.at ?? 0) >= wholeSecond(times.recordedAt ?? 0);
  const wasJustShared = ({ id, source }: Dependency): boolean =>
    isSharedId(id) && isRecent(source!) && !cameWithConsent(source!, times);
  const withdrawn = group.unshared.filter(({ source }) => isRecent(source!));
  const members = [
    ...group.members.filter((member) => !wasJustShared(member)),
    ...withdrawn.map((member): Dependency => ({ ...member, status: "used" })),
  ];
  return { ...group, members };
}

import { expect } from "vitest";
import type { Recorded } from "../support/proxy.ts";
import { eventually } from "../support/sandbox.ts";
import { guessableDigestsIn, storedNow } from "./guessable.ts";
import { readRecordings } from "./recordings.ts";
import { testWithReplay } from "./replay.ts";
import { halts } from "./states/halts.ts";
import { kinds } from "./states/kinds.ts";
import { pending } from "./states/pending.ts";
import { rollouts } from "./states/rollouts.ts";
import { sources } from "./states/sources.ts";
import { expectOutcomes } from "./states/steps.ts";
import { waves } from "./states/waves.ts";

// The recordings age while they wait for their turn, so the states that depend most on the clock come first.
const states = { ...waves, ...halts, ...rollouts, ...kinds, ...pending, ...sources };
const recordings = readRecordings((name) => states[name]!.downtime ?? 0);
const test = testWithReplay(recordings);

const describeWrite = ({ method, path, body }: Recorded): string => `${method} ${path} ${body}`;

/** A write of Restamp's own state, or of a stamp and nothing else. */
function isBookkeeping({ method, path, body }: Recorded): boolean {
  const { metadata = {}, ...rest } = JSON.parse(body || "{}");
  const name = method === "POST" ? `${path}/${metadata.name}` : path;
  if (/\/configmaps\/restamp-(state|history)$/.test(name)) return method !== "DELETE";
  const written = [...Object.keys(rest), ...Object.keys(metadata.annotations ?? {})];
  return method === "PATCH" && written.join() === "restamp.io/stamp";
}

test("every state has a recording", () => {
  expect(new Set(recordings.map(({ state }) => state))).toEqual(new Set(Object.keys(states)));
});

const cases = Object.keys(states).flatMap((name) =>
  recordings.filter(({ state }) => state === name).map((each) => [each.release, name, each] as const),
);

test.for(cases)("an upgrade from %s carries on: %s", async ([, name, recording], { upgrade }) => {
  const state = states[name]!;
  const install = await upgrade(recording, state);

  const first = await install.watchedPass();
  expectOutcomes(first, state.outcomes);
  const guessable = guessableDigestsIn(recording.objects);
  if (guessable.length > 0) {
    const stored = await storedNow(install.scope, recording.objects);
    expect(
      guessable.filter((digest) => stored.includes(digest)),
      stored,
    ).toEqual([]);
  }
  if (!state.isDue) {
    expect(first.writes.filter((write) => !isBookkeeping(write)).map(describeWrite)).toEqual([]);
    await install.controllersCaughtUp();
    const second = await install.watchedPass();
    expect(second.writes.map(describeWrite)).toEqual([]);
    expect(second.outcomes, second.stdout).toEqual(state.outcomes);
  }
  if (recording.history) {
    const entries = recording.history.map((entry) => expect.objectContaining(entry));
    expect(await install.history()).toEqual(expect.arrayContaining(entries));
  }

  await state.carryOn?.(install);
  // Following a restart to its end takes a few writes, and after those the passes must come to rest here too.
  if (state.isDue)
    await eventually(async () => expect((await install.watchedPass()).writes.map(describeWrite)).toEqual([]));
});

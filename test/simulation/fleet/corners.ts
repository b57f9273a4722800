import type { exemptions } from "./exemptions.ts";
import type { FleetHistory, Member, Quality, Step } from "./history.ts";

// Histories that are too rare to leave to chance.

const member: Member = { namespace: "east", kind: "Deployment", replicas: 2, optsInBy: "annotation" };
const inWest: Member = { ...member, namespace: "west" };
const pass: Step = { do: "pass" };
const wait = (seconds: number): Step => ({ do: "wait", seconds });
const edit = (source: "app" | "login", quality: Quality): Step => ({
  do: "edit",
  source,
  where: ["east", "west"],
  quality,
});

export const corners: FleetHistory[] = [
  // An evicting canary fails on two sources, and only one of them needs a fix.
  { members: [{ ...member, evicts: true }], steps: [edit("login", "crashes"), edit("app", "good"), pass, pass] },
  // Two pods of a StatefulSet crash, and its controller replaces neither while the other is down.
  {
    members: [{ ...member, kind: "StatefulSet", replicas: 3, evicts: true }],
    steps: [edit("app", "crashes later"), pass, pass],
  },
  // The canary's status says that it is done, while a lagging watch still shows its old pods.
  {
    members: [member, member],
    steps: [
      { do: "restart Restamp" },
      { do: "disturb the watches", fault: "stall or recover" },
      edit("app", "good"),
      pass,
      pass,
    ],
  },
  // A deploy replaces the canary's pods before they have given a verdict.
  {
    members: [member, member],
    steps: [edit("app", "crashes later"), pass, { do: "deploy", member: 0 }, pass, wait(13), pass],
  },
  // A deploy and a scale-up bring the value to others during a halt.
  {
    members: [member, member, member, member],
    steps: [
      edit("app", "crashes"),
      pass,
      pass,
      { do: "deploy", member: 1 },
      { do: "scale up", member: 2 },
      wait(121),
      pass,
    ],
  },
  // The canary is rolled back before a pass has seen it crash.
  { members: [member, member], steps: [edit("app", "crashes"), pass, { do: "undo", member: 0 }, pass] },
  // Evictions repair a deploy that has passed its progress deadline.
  {
    members: [{ ...member, replicas: 3, evicts: true, recreates: true }],
    steps: [edit("app", "crashes"), { do: "deploy", member: 0 }, wait(700), edit("app", "good"), pass, wait(700), pass],
  },
];

/** For each exemption, a history in which it would let a bad value spread, and what the oracle then says. */
export const traps: Record<keyof typeof exemptions, [FleetHistory, breach: string]> = {
  "an unplaced canary that gives way at once": [
    {
      members: Array(4).fill({ ...member, recreates: true }),
      steps: [{ do: "toggle the nodes" }, edit("app", "crashes"), pass, pass, pass, wait(121), pass, wait(700), pass],
    },
    "beyond its wave",
  ],
  "a workload that is exempt for a container that restarted": [
    {
      members: [member, member],
      steps: [wait(700), { do: "flake" }, wait(61), edit("app", "crashes later"), pass, pass],
    },
    "beyond its wave",
  ],
  "a busy key that drops the exposure": [
    {
      members: Array(3).fill({ ...member, usesBusyKey: true }),
      steps: [edit("app", "crashes later"), { do: "keep a key busy", key: "tick", where: ["east"], passes: 2 }, pass],
    },
    "beyond its wave",
  ],
  "a folded stamp that passes a halt": [
    {
      members: [member, { ...inWest, replicas: 3, extraSources: 300 }],
      steps: [edit("app", "crashes"), pass, pass, pass],
    },
    "had failed on it",
  ],
  "hooks that share no promotion": [
    {
      members: [member, inWest],
      steps: [edit("login", "crashes later"), { do: "pass", only: "east" }, { do: "pass", only: "west" }],
    },
    "beyond its wave",
  ],
  "a halt that is not stored": [
    { members: [member, member], steps: [edit("app", "crashes"), pass, pass, { do: "delete", member: 0 }, pass] },
    "had failed on it",
  ],
  "a lost state that goes unnoticed": [
    {
      members: [member, member],
      steps: [edit("app", "crashes"), pass, pass, { do: "delete", member: 0 }, { do: "empty the state" }, pass],
    },
    "after the state was lost",
  ],
};

import fc from "fast-check";
import type { WorkloadKind } from "../../support/objects.ts";
import { type WatchFault, watchFaults } from "../cached.ts";
import { pick, record } from "../history.ts";

// Many workloads in several namespaces. Steps are seconds apart, so the oracle needs no excuse about write times.

export const tenants = ["east", "west"] as const;
export type Tenant = (typeof tenants)[number];

export interface Member {
  namespace: Tenant;
  kind: WorkloadKind;
  replicas: number;
  optsInBy: "annotation" | "rule";
  evicts?: boolean;
  recreates?: boolean;
  /** It reads the ConfigMap `board` of a third namespace. */
  sharesBoard?: boolean;
  /** It reads the key `tick` of `app` too. */
  usesBusyKey?: boolean;
  /** How many more ConfigMaps it reads. */
  extraSources?: number;
}

export type Quality = "good" | "crashes" | "crashes later";

export type MemberAction =
  "scale to zero" | "scale up" | "deploy" | "delete" | "opt out" | "undo" | "hold" | "restart a container" | "drain";

export type Step =
  /**
   * Both tenants have a ConfigMap `app` and a Secret `login`. Each edit writes a value that is new. A wide one also
   * rewrites every extra source beside `app`, or all the padding beside `login`.
   */
  | { do: "edit"; source: "app" | "login"; where: Tenant[]; quality: Quality; isWide?: boolean }
  | { do: "edit board"; quality: Quality }
  /** Writes the value that the source had before its last edit. */
  | { do: "go back"; source: "app" | "login"; where: Tenant[] }
  /** Rewrites another key of the source before each of some passes. */
  | { do: "keep a key busy"; key: "tick" | "user"; where: Tenant[]; passes: number }
  /** Only the key `value` of `app` is mounted, by `subPath`. */
  | { do: "edit an unmounted key" | "revert" | "restore a backup" | "recreate the Secret"; where: Tenant[] }
  | { do: "toggle the rule" | "toggle consent" | "toggle the nodes" | "replace the key" | "restart Restamp" }
  /** One container of each workload exits with an error, once. */
  | { do: "flake" }
  | { do: "empty the state" | "delete the state" | "unfreeze" }
  | { do: MemberAction; member: number }
  | { do: "wait"; seconds: number }
  | { do: "pass"; only?: Tenant; failingList?: "pods" | "deployments" | "replicasets" }
  | { do: "disturb the watches"; fault: WatchFault };

export interface FleetHistory {
  members: Member[];
  /** How many more keys the Secret `login` has. */
  padding?: number;
  steps: Step[];
}

const where = pick<Tenant[]>(["east", "west"], ["east", "west"], ["east"], ["west"]);
const quality = pick("good", "good", "crashes", "crashes later");
const source = pick("app", "app", "login");
const member = { member: pick(0, 0, 0, 1, 1, 2, 3, 4) };
const fields: Record<Step["do"], [weight: number, fields?: object]> = {
  pass: [
    36,
    {
      only: pick(undefined, undefined, undefined, ...tenants),
      failingList: pick(...Array(7), "pods", "deployments", "replicasets"),
    },
  ],
  wait: [12, { seconds: pick(31, 31, 13, 121, 700) }],
  edit: [9, { source, where, quality, isWide: pick(false, false, true) }],
  "edit board": [3, { quality }],
  "go back": [1, { source, where }],
  "keep a key busy": [2, { key: pick("tick", "user"), where, passes: pick(1, 2, 3) }],
  "edit an unmounted key": [1, { where }],
  revert: [1, { where }],
  "restore a backup": [1, { where }],
  "recreate the Secret": [1, { where }],
  "toggle the rule": [1],
  "toggle consent": [1],
  "toggle the nodes": [2],
  "replace the key": [1],
  "restart Restamp": [1],
  flake: [1],
  "empty the state": [1],
  "delete the state": [1],
  unfreeze: [6],
  "scale to zero": [1, member],
  "scale up": [1, member],
  deploy: [2, member],
  delete: [1, member],
  "opt out": [1, member],
  undo: [1, member],
  hold: [1, member],
  "restart a container": [1, member],
  drain: [1, member],
  "disturb the watches": [2, { fault: pick(...watchFaults, "stall or recover", "stall or recover") }],
};

/**
 * A large fleet is past the sizes at which a stamp says less: 20 changed keys, 50 keys in a halt and 256 in a source;
 * 50 sources of one rule, 64 changed sources and all that a stamp has room for; and 100 pods.
 */
export function fleetHistories(mostSteps: number, { isLarge = false } = {}): fc.Arbitrary<FleetHistory> {
  const steps = Object.entries(fields).map(([name, [weight, rest]]) => ({
    weight,
    arbitrary: record<any>({ do: fc.constant(name), ...rest }),
  }));
  const anyMember = record<Member>({
    namespace: pick(...tenants),
    kind: pick("Deployment", "Deployment", "StatefulSet", "DaemonSet"),
    replicas: pick(1, 2, 3),
    optsInBy: pick("annotation", "annotation", "rule"),
    evicts: pick(false, false, true),
    recreates: pick(false, false, true),
    sharesBoard: pick(false, true),
    usesBusyKey: pick(false, true),
    extraSources: isLarge ? pick(0, 0, 0, 51, 65, 300) : pick(0),
  });
  // Most steps tell something only while a change is under way, so every history begins with one.
  const opening = fc
    .tuple(pick<Step[]>([], [], [], [{ do: "toggle the nodes" }]), record<any>({ do: pick("edit"), ...fields.edit[1] }))
    .map(([before, edit]): Step[] => [...before, edit, { do: "pass" }]);
  const crowded = anyMember.map((each) => ({ ...each, ...crowd }));
  const members = fc.oneof({ arbitrary: anyMember, weight: 15 }, { arbitrary: crowded, weight: Number(isLarge) });
  return record<FleetHistory>({
    members: fc.array(members, { minLength: 2, maxLength: 7, size: "max" }),
    padding: isLarge ? pick(0, 21, 51, 257) : pick(0),
    steps: fc
      .tuple(opening, fc.array(fc.oneof(...steps), { minLength: 1, maxLength: mostSteps, size: "max" }))
      .map((parts) => parts.flat()),
  });
}

/** It replaces its pods all at once, which takes the simulated controllers few rounds. */
const crowd = { kind: "Deployment", replicas: 101, recreates: true, evicts: false } as const;

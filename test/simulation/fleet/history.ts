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
  evicts: boolean;
  /** It reads the ConfigMap `board` of a third namespace. */
  sharesBoard: boolean;
}

export type Quality = "good" | "crashes" | "crashes later";

export type Step =
  /** Both tenants have a ConfigMap `app` and a Secret `login`. Each edit writes a value that is new. */
  | { do: "edit"; source: "app" | "login"; where: Tenant[]; quality: Quality }
  | { do: "edit board"; quality: Quality }
  /** Only the key `value` of `app` is mounted, by `subPath`. */
  | { do: "edit an unmounted key" | "revert" | "restore a backup" | "recreate the Secret"; where: Tenant[] }
  | { do: "toggle the rule" | "toggle consent" | "replace the key" | "restart Restamp" }
  | { do: "scale to zero" | "delete" | "opt out" | "undo" | "hold" | "restart a container" | "drain"; member: number }
  | { do: "wait"; seconds: number }
  | { do: "pass"; only?: Tenant; failingList?: "pods" | "deployments" | "replicasets" }
  | { do: "disturb the watches"; fault: WatchFault };

export interface FleetHistory {
  members: Member[];
  steps: Step[];
}

const where = pick<Tenant[]>(["east", "west"], ["east", "west"], ["east"], ["west"]);
const quality = pick("good", "good", "crashes", "crashes later");
const member = { member: pick(0, 0, 0, 1, 1, 2, 3, 4) };
const fields: Record<Step["do"], [weight: number, fields?: object]> = {
  pass: [
    30,
    {
      only: pick(undefined, undefined, undefined, ...tenants),
      failingList: pick(...Array(7), "pods", "deployments", "replicasets"),
    },
  ],
  wait: [10, { seconds: pick(31, 31, 13, 700) }],
  edit: [7, { source: pick("app", "app", "login"), where, quality }],
  "edit board": [3, { quality }],
  "edit an unmounted key": [1, { where }],
  revert: [1, { where }],
  "restore a backup": [1, { where }],
  "recreate the Secret": [1, { where }],
  "toggle the rule": [1],
  "toggle consent": [1],
  "replace the key": [1],
  "restart Restamp": [1],
  "scale to zero": [1, member],
  delete: [1, member],
  "opt out": [1, member],
  undo: [1, member],
  hold: [1, member],
  "restart a container": [1, member],
  drain: [1, member],
  "disturb the watches": [2, { fault: pick(...watchFaults, "stall or recover", "stall or recover") }],
};

export function fleetHistories(mostSteps: number): fc.Arbitrary<FleetHistory> {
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
    sharesBoard: pick(false, true),
  });
  return record<FleetHistory>({
    members: fc.array(anyMember, { minLength: 2, maxLength: 7, size: "max" }),
    steps: fc.array(fc.oneof(...steps), { minLength: 1, maxLength: mostSteps, size: "max" }),
  });
}

import { parseChoice } from "../util/scalars.ts";
import type { Command } from "./command.ts";
import { logging } from "./options/general.ts";
import { reconcileGroups, type ReconcileOptions, runGroups, type RunOptions } from "./options/groups.ts";
import { diffGroups, type DiffOptions, stampGroups, type StampOptions } from "./options/offline.ts";
import {
  actingGroups,
  type ApproveOptions,
  doctorGroups,
  type DoctorOptions,
  explainGroups,
  type ExplainOptions,
  freezeGroups,
  type FreezeOptions,
  historyGroups,
  type HistoryOptions,
  resumeGroups,
  type ResumeOptions,
  rollbackGroups,
  type RollbackOptions,
  statusGroups,
  type StatusOptions,
  unfreezeGroups,
  type UnfreezeOptions,
  versionsGroups,
  type VersionsOptions,
} from "./options/on-call.ts";
import { blaming, flagOf } from "./options/option.ts";

// Every command. Each loads no more than its options until it runs.

const reconcile: Command<ReconcileOptions> = {
  name: "reconcile",
  summary: "Make one pass: restart the workloads whose config changed",
  groups: reconcileGroups,
  featured: ["check", "wait", "timeout", "workload", "argocdApp", "canary", "soak", "maxRollouts"],
  examples: [
    ["See what a pass would do", "restamp reconcile --dry-run"],
    [
      "Two namespaces, five rollouts at a time, to the end",
      "restamp reconcile -n shop,billing --max-rollouts 5 --wait",
    ],
    ["After an Argo CD sync", "restamp reconcile --wait --argocd-app shop"],
    ["For a script", "restamp reconcile --check --output json"],
  ],
  run: async (invocation) => (await import("./actions/reconcile.ts")).reconcile(invocation),
};

const run: Command<RunOptions> = {
  name: "run",
  summary: "Keep making passes: on a schedule, and as soon as a source changes",
  groups: runGroups,
  featured: ["schedule", "shadow", "metricsAddr", "config", "autoReloadAll", "canary", "soak", "maxRollouts"],
  examples: [
    ["Keep the whole cluster current", "restamp run"],
    ["Beside Reloader, to see what Restamp would do", "restamp run --shadow"],
    ["Every five minutes, with no watches", 'restamp run --schedule "*/5 * * * *" --watch=false'],
  ],
  run: async (invocation) => (await import("./actions/run.ts")).run(invocation),
};

const status: Command<StatusOptions> = {
  name: "status",
  summary: "Tell how far each change has got, what is stuck and what to do. Writes nothing",
  groups: statusGroups,
  featured: ["watch", "workload", "workloadSelector", "autoReloadAll"],
  examples: [
    ["Follow a change through its waves", "restamp status --watch"],
    ["What is stale, whether or not it has opted in", "restamp status --auto-reload-all"],
    ["One namespace, for a script", "restamp status -n shop --output json"],
  ],
  run: async (invocation) => (await import("./actions/status.ts")).status(invocation),
};

const explain: Command<ExplainOptions> = {
  name: "explain",
  arguments: "<KIND/NAME>",
  summary: "Show what a workload depends on and will do next, or what an edit of a source restarts. Writes nothing",
  groups: explainGroups,
  examples: [
    ["Why was this not restarted?", "restamp explain deployment/web -n shop"],
    ["What restarts if I edit this?", "restamp explain configmap/app -n shop"],
  ],
  run: async (invocation) => (await import("./actions/explain.ts")).explain(invocation),
};

const resume: Command<ResumeOptions> = {
  name: "resume",
  arguments: "<KIND/NAME>",
  summary: "Lift the halt on a source, so that the workloads that wait for it go on",
  groups: resumeGroups,
  examples: [["The canary failed for a reason of its own", "restamp resume configmap/app -n shop"]],
  run: async (invocation) => (await import("./actions/resume.ts")).resume(invocation),
};

const versions: Command<VersionsOptions> = {
  name: "versions",
  arguments: "<KIND/NAME>",
  summary: "List the versions that are kept of a source, and who runs each. Writes nothing",
  groups: versionsGroups,
  examples: [
    ["What did this look like before?", "restamp versions configmap/app -n shop"],
    ["Put an earlier version back", "restamp versions configmap/app -n shop --print 3f2a91c07b | kubectl apply -f -"],
  ],
  run: async (invocation) => (await import("./actions/versions.ts")).versions(invocation),
};

const rollback: Command<RollbackOptions> = {
  name: "rollback",
  arguments: "<KIND/NAME>",
  summary: "Halt a source's present version, and take its consumers back to the one before",
  groups: rollbackGroups,
  examples: [["The pods are Ready, and the value is wrong", "restamp rollback configmap/app -n shop"]],
  run: async (invocation) => (await import("./actions/versions.ts")).rollback(invocation),
};

const history: Command<HistoryOptions> = {
  name: "history",
  arguments: "[KIND/NAME]",
  summary: "List restarts, halts, freezes and approvals, newest first. Writes nothing",
  groups: historyGroups,
  examples: [
    ["Why did this restart, and who changed what?", "restamp history deployment/web -n shop"],
    ["Everything that one source caused today", "restamp history secret/db -A --since 24h"],
    ["A shadow run against Reloader", "restamp history --compare"],
  ],
  run: async (invocation) => (await import("./actions/history.ts")).history(invocation),
};

const freeze: Command<FreezeOptions> = {
  name: "freeze",
  summary: "Stop all restarts, in the cluster or in some namespaces. restamp.io/hold stops one workload",
  groups: freezeGroups,
  examples: [
    ["Stop everything for two hours", 'restamp freeze --reason "incident 42" --for 2h'],
    ["One namespace, until it is lifted", 'restamp freeze --reason "month end" -n billing'],
  ],
  run: async (invocation) => (await import("./actions/freeze.ts")).freeze(invocation),
};

const unfreeze: Command<UnfreezeOptions> = {
  name: "unfreeze",
  summary: "Lift the freeze on the cluster, on some namespaces, or with -A every freeze",
  groups: unfreezeGroups,
  examples: [["Let restarts go on", "restamp unfreeze"]],
  run: async (invocation) => (await import("./actions/freeze.ts")).unfreeze(invocation),
};

const approve: Command<ApproveOptions> = {
  name: "approve",
  arguments: "<KIND/NAME>",
  summary: "Let one workload past a hold, a freeze, a halt or its wave, or release all that are held for a source",
  groups: actingGroups,
  examples: [
    ["Try the fix on one workload", "restamp approve deployment/web -n shop"],
    ["Release production, now that staging has proven it", "restamp approve configmap/app -n production"],
  ],
  run: async (invocation) => (await import("./actions/approve.ts")).approve(invocation),
};

const doctor: Command<DoctorOptions> = {
  name: "doctor",
  summary: "Check an install, and say how to fix each finding. Writes nothing",
  groups: doctorGroups,
  examples: [["Is it working?", "restamp doctor"]],
  run: async (invocation) => (await import("./actions/doctor.ts")).doctor(invocation),
};

const completion: Command<unknown> = {
  name: "completion",
  arguments: "<shell>",
  summary: "Print a script that completes commands and flags in bash, zsh or fish",
  groups: [],
  examples: [["In this shell", "source <(restamp completion bash)"]],
  async run({ args, io }) {
    const { completionScript, shells } = await import("./completion.ts");
    const shell = blaming("completion", () => parseChoice(args[0]!, shells));
    const flagsOf = ({ groups }: Command): string[] =>
      [...groups, logging].flatMap(({ options }) => Object.keys(options).map(flagOf));
    io.stdout.write(
      completionScript(
        shell,
        commands.map((command) => [command.name, flagsOf(command)]),
      ),
    );
    return 0;
  },
};

const diff: Command<DiffOptions> = {
  name: "diff",
  arguments: "<base> [head]",
  summary: "Say which workloads a change to the manifests will restart. Needs no cluster",
  groups: diffGroups,
  featured: ["path", "rendered", "helmValues", "all", "check", "offline", "config"],
  examples: [
    ["What the uncommitted edits will restart", "restamp diff HEAD"],
    ["A comment for a pull request", "restamp diff origin/main...HEAD --path clusters/prod --output markdown"],
    ["Manifests that any tool rendered", "restamp diff --rendered old.yaml new.yaml"],
  ],
  run: async (invocation) => (await import("./actions/diff.ts")).diff(invocation),
};

const stamp: Command<StampOptions> = {
  name: "stamp",
  arguments: "[paths...]",
  summary: "Write the hash of each workload's config into its manifest. Needs no cluster",
  groups: stampGroups,
  featured: ["check", "keyFile", "commit", "push", "repo", "branch", "config"],
  examples: [
    ["Ship config and restart in one commit", "restamp stamp deploy/"],
    ["Fail a pull request whose hashes are out of date", "restamp stamp deploy/ --check"],
    ["As a filter", "helm template shop ./chart | restamp stamp -"],
  ],
  run: async (invocation) => (await import("./actions/stamp.ts")).stamp(invocation),
};

export const commands: Command[] = [
  reconcile,
  run,
  status,
  explain,
  history,
  freeze,
  unfreeze,
  approve,
  resume,
  versions,
  rollback,
  doctor,
  diff,
  stamp,
  completion,
];

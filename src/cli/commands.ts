import type { Command } from "./command.ts";
import {
  explainGroups,
  reconcileGroups,
  resumeGroups,
  runGroups,
  statusGroups,
  type ExplainOptions,
  type ReconcileOptions,
  type ResumeOptions,
  type RunOptions,
  type StatusOptions,
} from "./options/groups.ts";
import { diffGroups, stampGroups, type DiffOptions, type StampOptions } from "./options/offline.ts";

// Every command. Each loads no more than its options until it runs.

const reconcile: Command<ReconcileOptions> = {
  name: "reconcile",
  summary: "Make one pass: restart the workloads whose config changed",
  groups: reconcileGroups,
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
  examples: [
    ["Keep the whole cluster current", "restamp run"],
    ["Beside Reloader, to see what Restamp would do", "restamp run --dry-run"],
    ["Every five minutes, with no watches", 'restamp run --schedule "*/5 * * * *" --watch=false'],
  ],
  run: async (invocation) => (await import("./actions/run.ts")).run(invocation),
};

const status: Command<StatusOptions> = {
  name: "status",
  summary: "Say which workloads run stale config, since when and why. Writes nothing",
  groups: statusGroups,
  examples: [
    ["What is stale, whether or not it has opted in", "restamp status --auto-reload-all"],
    ["One namespace, for a script", "restamp status -n shop --output json"],
  ],
  run: async (invocation) => (await import("./actions/status.ts")).status(invocation),
};

const explain: Command<ExplainOptions> = {
  name: "explain",
  arguments: "<KIND/NAME>",
  summary: "Show what one workload depends on, and what the next pass will do. Writes nothing",
  groups: explainGroups,
  examples: [["Why was this not restarted?", "restamp explain deployment/web -n shop"]],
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

const diff: Command<DiffOptions> = {
  name: "diff",
  arguments: "<base> [head]",
  summary: "Say which workloads a change to the manifests will restart. Needs no cluster",
  groups: diffGroups,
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
  examples: [
    ["Ship config and restart in one commit", "restamp stamp deploy/"],
    ["Fail a pull request whose hashes are out of date", "restamp stamp deploy/ --check"],
    ["As a filter", "helm template shop ./chart | restamp stamp -"],
  ],
  run: async (invocation) => (await import("./actions/stamp.ts")).stamp(invocation),
};

export const commands: Command[] = [reconcile, run, status, explain, resume, diff, stamp];

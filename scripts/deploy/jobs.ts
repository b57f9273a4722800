import type { Files } from "../files.ts";
import { container, labels, podTemplate, systemNamespace } from "./pod.ts";
import { kustomization, noted, yamlFile } from "./yaml.ts";

const timeoutMinutes = 10;
/** Enough for a value that 121 workloads share. Each wave gets the whole timeout. */
const waves = 5;

export const reconcileArgs = ["reconcile", "--wait", `--timeout=${timeoutMinutes}m`];

export const jobLimits = {
  // A second try would find nothing left to restart, and report a failed rollout as a success.
  backoffLimit: 0,
  // Leaves time for the soaks and to pull the image, so that it is Restamp that ends a slow run, with its report.
  activeDeadlineSeconds: (waves + 1) * timeoutMinutes * 60,
};

export const cronSettings = {
  schedule: "* * * * *",
  concurrencyPolicy: "Forbid",
  startingDeadlineSeconds: 120,
  successfulJobsHistoryLimit: 1,
  failedJobsHistoryLimit: 3,
};

/** A hook's scope comes through a variable, since a patch can address one of those by name, and not an argument. */
interface Scope {
  flag: string;
  variable: { name: string; value: string };
}

const argoScope = { flag: "--argocd-app", variable: { name: "ARGOCD_APP", value: "my-app" } };
const fluxScope = {
  flag: "--flux-kustomization",
  variable: { name: "FLUX_KUSTOMIZATION", value: "flux-system/my-app" },
};

function jobSpec(component: string, scope?: Scope): object {
  const args = scope ? [...reconcileArgs, `${scope.flag}=$(${scope.variable.name})`] : reconcileArgs;
  const env = scope ? [...container.env, noted("Name your application here.", scope.variable)] : container.env;
  return { ...jobLimits, template: podTemplate(component, { args, env }, { restartPolicy: "Never" }) };
}

function job(component: string, extras: { annotations?: object; ttl?: number; scope?: Scope }): object {
  const { annotations, ttl, scope } = extras;
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name: `restamp-${component}`, namespace: systemNamespace, labels: labels(component), annotations },
    spec: { ttlSecondsAfterFinished: ttl, ...jobSpec(component, scope) },
  };
}

const cronJob = {
  apiVersion: "batch/v1",
  kind: "CronJob",
  metadata: { name: "restamp", namespace: systemNamespace, labels: labels("cronjob") },
  spec: { ...cronSettings, jobTemplate: { metadata: { labels: labels("cronjob") }, spec: jobSpec("cronjob") } },
};

const argoHook = job("argocd", {
  scope: argoScope,
  annotations: { "argocd.argoproj.io/hook": "PostSync", "argocd.argoproj.io/hook-delete-policy": "BeforeHookCreation" },
});

const fluxJob = job("flux", {
  scope: fluxScope,
  ttl: 60,
  annotations: { "kustomize.toolkit.fluxcd.io/force": "enabled" },
});

const fluxKustomization = {
  apiVersion: "kustomize.toolkit.fluxcd.io/v1",
  kind: "Kustomization",
  metadata: { name: "restamp", namespace: "flux-system" },
  spec: {
    dependsOn: [noted("It needs `wait: true`, or Ready only means applied.", { name: "my-app" })],
    sourceRef: { kind: "GitRepository", name: "flux-system" },
    path: "./restamp/kustomize/overlays/flux",
    interval: "10m",
    timeout: `${jobLimits.activeDeadlineSeconds / 60}m`,
    prune: true,
    wait: true,
  },
};

export function jobFiles(): Files {
  return {
    ...kustomization("jobs/cronjob", {
      "cronjob.yaml": yamlFile("A pass every minute. See docs/install.md#the-cronjob.", cronJob),
    }),
    ...kustomization("jobs/on-demand", {
      "job.yaml": yamlFile("One run, now. See docs/install.md#the-cronjob.", job("on-demand", { ttl: 600 })),
    }),
    ...kustomization("jobs/argocd", {
      "job.yaml": yamlFile(
        "Runs after each full sync of the Application that holds it. See docs/gitops.md#argo-cd.",
        argoHook,
      ),
    }),
    ...kustomization("jobs/flux", {
      "job.yaml": yamlFile(
        "Flux creates a Job again once it is gone, hence the short TTL. See docs/gitops.md#flux.",
        fluxJob,
      ),
    }),
    "jobs/flux/flux-kustomization.yaml": yamlFile(
      "Has Flux apply the Job after my-app. Copy it beside that application's Kustomization. See docs/gitops.md#flux.",
      fluxKustomization,
    ),
  };
}

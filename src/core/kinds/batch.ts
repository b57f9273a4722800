import {
  type Condition,
  controllerOf,
  type KubeObject,
  type PodTemplate,
  type Strings,
  timeOf,
} from "../model/objects.ts";
import type { Kind, Progress } from "../model/workload.ts";
import { templatePath } from "./apps.ts";

export interface JobSpec {
  template: PodTemplate;
  suspend?: boolean;
  manualSelector?: boolean;
  selector?: object;
  ttlSecondsAfterFinished?: number;
}

export interface Job extends KubeObject {
  spec: JobSpec;
  status?: { conditions?: Condition[] };
}

export interface CronJob extends KubeObject {
  spec: {
    suspend?: boolean;
    concurrencyPolicy?: string;
    jobTemplate: { metadata?: { labels?: Strings; annotations?: Strings }; spec: JobSpec };
  };
  status?: { lastScheduleTime?: string };
}

const hookKeys = ["helm.sh/hook", "argocd.argoproj.io/hook"];

/** A Job may run for days, so Restamp follows no rollout for it, and its failure halts no other restart. */
const atRest: Progress = { state: "done", observed: true, wanted: 1, available: 0 };

export const job: Kind<Job> = {
  name: "Job",
  resource: { apiVersion: "batch/v1", plural: "jobs" },
  templatePath,
  optional: true,
  runsToCompletion: true,
  progress: () => atRest,
  ownStrategy: () => "recreate",
  isLeftAlone: (object) =>
    controllerOf(object)?.kind === "CronJob" || hookKeys.some((key) => object.metadata.annotations?.[key]),
};

export const cronJob: Kind<CronJob> = {
  name: "CronJob",
  shortName: "cj",
  resource: { apiVersion: "batch/v1", plural: "cronjobs" },
  templatePath: ["spec", "jobTemplate", ...templatePath],
  optional: true,
  runsToCompletion: true,
  // A CronJob's `status.active` leaves out the Jobs that it did not start itself, such as Restamp's.
  runs: { resource: job.resource, isGoing },
  progress: ({ spec: { suspend, concurrencyPolicy = "Allow" }, status }) => ({
    ...atRest,
    closed: suspend ? "it is suspended" : undefined,
    lastScheduledAt: timeOf(status?.lastScheduleTime),
    exclusive: concurrencyPolicy !== "Allow",
  }),
  ownStrategy: () => "start-job",
};

function isGoing({ metadata, status }: Job): boolean {
  const ends = ({ type, status }: Condition): boolean => ["Complete", "Failed"].includes(type) && status === "True";
  return !metadata.deletionTimestamp && !status?.conditions?.some(ends);
}

import type { Kind } from "../model/workload.ts";
import { daemonSet, deployment, statefulSet } from "./apps.ts";
import { cronJob, job } from "./batch.ts";
import { deploymentConfig } from "./openshift.ts";

/** The kinds that take no flag. */
export const builtInKinds: readonly Kind[] = [deployment, statefulSet, daemonSet, cronJob, job, deploymentConfig];

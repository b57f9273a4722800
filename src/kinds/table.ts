import type { Kind } from "../model/workload.ts";
import { daemonSet, deployment, statefulSet } from "./apps.ts";

/** The kinds that every cluster serves. */
export const builtInKinds: readonly Kind[] = [deployment, statefulSet, daemonSet];

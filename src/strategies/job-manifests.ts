import * as v from "valibot";
import { type CronJob, cronJob, job, type Job } from "../core/kinds/batch.ts";
import { recreatesKey } from "../core/model/names.ts";
import { without } from "../core/model/objects.ts";
import { fingerprintOf } from "../core/stamp/digest.ts";

const head = { apiVersion: job.resource.apiVersion, kind: job.name };

/** With these a GitOps tool would take the Job for its own, and prune it or run it as a hook. */
const tracking =
  /^(argocd\.argoproj\.io\/|[a-z]+\.toolkit\.fluxcd\.io\/|meta\.helm\.sh\/|helm\.sh\/hook|app\.kubernetes\.io\/instance$)/;
/** The API server derives these labels from a Job's own UID and name. */
const generated = /^(batch\.kubernetes\.io\/)?(controller-uid|job-name)$/;

/** The Job that a CronJob runs for one restart. It has no TTL yet, so that it stays until the stamp has recorded it. */
export function runOf({ metadata, spec: { jobTemplate } }: CronJob, count: number, requestedAt: number): Job {
  const { name, uid = "" } = metadata;
  const isTracking = (key: string): boolean => tracking.test(key);
  // A wiped stamp counts from one again, so the count alone could name a Job that has already run.
  const mark = Buffer.from(fingerprintOf([[uid, `${count} ${requestedAt}`]]), "base64url").toString("hex", 0, 4);
  return {
    ...head,
    metadata: {
      name: `${name}-${mark}`,
      labels: without(jobTemplate.metadata?.labels, isTracking),
      annotations: {
        ...without(jobTemplate.metadata?.annotations, isTracking),
        "cronjob.kubernetes.io/instantiate": "manual",
      },
      ownerReferences: [{ apiVersion: cronJob.resource.apiVersion, kind: cronJob.name, name, uid, controller: true }],
    },
    spec: { ...jobTemplate.spec, ttlSecondsAfterFinished: undefined },
  };
}

const original = v.object({ name: v.string(), uid: v.string(), suspend: v.boolean() });

/** The Job that is being recreated. */
export type Original = v.InferOutput<typeof original>;

/** The same for the old Job, its saved copy and the new Job, so that a pass can go on from any of them. */
export function originalOf({ metadata: { name, uid = "", annotations }, spec }: Job): Original {
  const note = annotations?.[recreatesKey];
  if (note === undefined) return { name, uid, suspend: spec.suspend ?? false };

  const { success, output } = v.safeParse(v.pipe(v.string(), v.parseJson(), original), note);
  if (success && [output.name, copyNameOf(output)].includes(name)) return output;
  throw new Error(`${recreatesKey} is not as Restamp writes it; remove that annotation`);
}

export function copyNameOf({ name, uid }: Original): string {
  return `${name.slice(0, 36).replace(/[-.]+$/, "")}-restamp-${uid.slice(0, 8)}`;
}

/** A suspended Job with everything that `from` was given, and nothing that the cluster added. */
export function suspendedCopy(from: Job, name: string): Job {
  const { metadata, spec } = from;
  const isGenerated = (key: string): boolean => !spec.manualSelector && generated.test(key);
  const labels = without(spec.template.metadata?.labels, isGenerated);
  return {
    ...head,
    metadata: {
      name,
      labels: without(metadata.labels, isGenerated),
      annotations: { ...metadata.annotations, [recreatesKey]: JSON.stringify(originalOf(from)) },
      ownerReferences: metadata.ownerReferences,
    },
    spec: {
      ...spec,
      suspend: true,
      selector: spec.manualSelector ? spec.selector : undefined,
      template: { ...spec.template, metadata: { ...spec.template.metadata, labels } },
    },
  };
}

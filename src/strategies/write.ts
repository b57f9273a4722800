import { readTemplate } from "../core/kinds/template.ts";
import { templateOf } from "../core/kinds/workload.ts";
import { stampKey } from "../core/model/names.ts";
import type { KubeObject, ObjectMeta } from "../core/model/objects.ts";
import type { Workload } from "../core/model/workload.ts";
import { settingKeys } from "../core/selection/keys.ts";
import { formatStamp } from "../core/stamp/schema.ts";
import { abandon, type Decision, type Restart, stampToWrite } from "../core/verdict/decision.ts";
import type { Operation } from "../core/verdict/variable.ts";
import { wayCalled } from "../core/verdict/ways.ts";
import { written } from "../core/verdict/written.ts";
import type { Address, Api } from "../kube/api.ts";
import { ApiError, isConflict, isForbidden, isNotFound } from "../kube/errors.ts";
import { messageOf } from "../util/errors.ts";

export function addressOf({ kind, namespace, name }: Pick<Workload, "kind" | "namespace" | "name">): Address {
  return { resource: kind.resource, namespace, name };
}

/**
 * Writes the stamp, and the restart with it, in one patch that holds only if the workload is as it was read.
 * `undefined` when it is not, and the decision has to be made again.
 */
export async function write(api: Api, decision: Decision): Promise<Decision | undefined> {
  const { restart, subject } = decision;
  const { workload } = subject;
  const stamp = stampToWrite(decision)!;
  const patch = guarded(workload, stamp, restart && wayCalled(restart.via).patch(workload, restart.token, api.now()));
  // A custom resource's schema may have no place for the token, and the API server then drops it without a word.
  const checked = restart && workload.kind.flag && wayCalled(restart.via).writesToken;
  try {
    const type = Array.isArray(patch) ? "json" : "merge";
    const reply = await api.patch<KubeObject>(addressOf(workload), patch, type, { metadataOnly: !checked });
    const dropped = checked && readTemplate(templateOf(workload.kind, reply)).token?.count !== restart.token.count;
    return dropped ? await takeBack(api, decision, restart) : written(decision);
  } catch (error) {
    if (isForbidden(error) && workload.kind.runsToCompletion) return unstampable(decision, error);
    // A JSON patch is tried before its resourceVersion is, so it may not fit an object that has changed.
    const misfit = Array.isArray(patch) && error instanceof ApiError && error.status === 422;
    const stale = misfit && (await metadataOf(api, workload))?.resourceVersion !== workload.resourceVersion;
    if (!stale && !isConflict(error) && !isNotFound(error)) {
      return abandon(decision, "failed", "write", messageOf(error));
    }
    // A retry after a lost reply conflicts with its own first attempt.
    const landed = error.afterLostReply && (await metadataOf(api, workload))?.annotations?.[stampKey] === stamp;
    return landed ? written(decision) : undefined;
  }
}

function guarded({ resourceVersion, annotated }: Workload, stamp: string, restart: object | undefined): object {
  const annotations = { [stampKey]: stamp };
  if (!Array.isArray(restart)) return { ...restart, metadata: { resourceVersion, annotations } };
  return [
    { op: "replace", path: "/metadata/resourceVersion", value: resourceVersion },
    annotated
      ? { op: "add", path: `/metadata/annotations/${stampKey.replace("/", "~1")}`, value: stamp }
      : { op: "add", path: "/metadata/annotations", value: annotations },
    ...(restart as Operation[]),
  ];
}

/** The stamp must not speak of a restart that never happened. */
async function takeBack(api: Api, decision: Decision, { postponed }: Restart): Promise<Decision> {
  const { workload } = decision.subject;
  await api.patch(addressOf(workload), { metadata: { annotations: { [stampKey]: formatStamp(postponed) } } });
  const where = workload.kind.templatePath.join(".");
  const reason = `the API server dropped the token from ${where}; try another ${settingKeys.strategy}`;
  return abandon(decision, "failed", "write", reason);
}

/** Reloader's role runs Jobs with no right to patch them. Without a stamp there is no telling once from twice. */
function unstampable(decision: Decision, error: ApiError): Decision {
  return abandon(
    decision,
    "blocked",
    "no-rights",
    `it is not run for changes until it can be stamped: ${error.message}`,
  );
}

async function metadataOf(api: Api, workload: Workload): Promise<ObjectMeta | undefined> {
  const object = await api.get<KubeObject>(addressOf(workload), { metadataOnly: true }).catch(() => undefined);
  return object?.metadata;
}

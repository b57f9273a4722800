import { controllerUidOf, type RevisionObject, toRevision } from "../core/kinds/pods.ts";
import type { Revision } from "../core/model/workload.ts";
import type { Api } from "../kube/api.ts";
import { isForbidden } from "../kube/errors.ts";
import { tokenPatch } from "./patch.ts";
import { markStarted, type RestartRequest, secondStep, type Started } from "./steps.ts";
import type { Strategy, StrategyContext } from "./strategy.ts";

/** For a DeploymentConfig with no `ConfigChange` trigger: writes the token, and asks OpenShift to roll the template out. */
export const instantiateStrategy: Strategy = {
  name: "instantiate",
  replacedBy: "controller",
  twoStep: true,
  patch: ({ kind }, { token }) => tokenPatch(kind.templatePath, token),
  steps: secondStep(instantiate),
};

async function instantiate(request: RestartRequest, context: StrategyContext): Promise<Started> {
  const { kind, namespace, object } = request;
  const { name } = object.metadata;
  if (!(await isInstantiated(context.api, request))) {
    // `latest` would also take up new images.
    const body = { apiVersion: kind.resource.apiVersion, kind: "DeploymentRequest", name, latest: false, force: true };
    await context.api.post({ resource: kind.resource, namespace, name, subresource: "instantiate" }, body);
  }
  return markStarted(request, context);
}

/** The newest revision has the token, or OpenShift has yet to make it from the template that has the token. */
async function isInstantiated(api: Api, { kind, namespace, object, stamp }: RestartRequest): Promise<boolean> {
  const ifOwned = (each: RevisionObject): Revision | undefined =>
    controllerUidOf(each) === object.metadata.uid ? toRevision(each) : undefined;
  const revisions = await api
    .list({ resource: kind.revisions!.resource, namespace }, ifOwned)
    .catch((error: unknown) => {
      if (isForbidden(error)) return [];
      throw error;
    });
  const newest = revisions.find(({ name }) => name === kind.progress(object).revision);
  return newest ? (newest.template.token?.count ?? 0) >= stamp.count : revisions.length > 0;
}

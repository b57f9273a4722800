import { controllerUidOf, type RevisionObject, toRevision } from "../core/kinds/pods.ts";
import { readTemplate } from "../core/kinds/template.ts";
import { type KubeObject, valueAt } from "../core/model/objects.ts";
import type { Kind, Revision } from "../core/model/workload.ts";
import { annotating } from "../core/verdict/ways.ts";
import type { Api } from "../kube/api.ts";
import { isForbidden } from "../kube/errors.ts";
import { type Begun, type Intent, markBegun } from "./intent.ts";

/** A borrowed template gets its token where it lives. */
export async function annotateLender(api: Api, intent: Intent, kind: Kind): Promise<Begun> {
  const { address, object, stamp } = intent;
  const lender = kind.borrowing?.lenderOf(object);
  const lenderAddress = lender && { resource: lender.resource, namespace: address.namespace, name: lender.name };
  const present = lenderAddress && (await api.get<KubeObject>(lenderAddress));
  if (!present) throw new Error("the object that it borrowed its pod template from is gone");

  // The lender, or another borrower, may have been restarted for the same change.
  const { token } = readTemplate(valueAt(present, lender.templatePath) ?? {});
  if ((token?.count ?? 0) < stamp.count) {
    await api.patch(lenderAddress, annotating(lender.templatePath, stamp), "merge", { metadataOnly: true });
  }
  return markBegun(api, intent);
}

/** Asks OpenShift to roll out a template that no trigger watches. */
export async function instantiate(api: Api, intent: Intent, kind: Kind): Promise<Begun> {
  const { address } = intent;
  if (!(await isRequested(api, intent, kind))) {
    // `latest` would also take up new images.
    const request = { kind: "DeploymentRequest", name: address.name, latest: false, force: true };
    await api.post({ ...address, subresource: "instantiate" }, { apiVersion: kind.resource.apiVersion, ...request });
  }
  return markBegun(api, intent);
}

/** The newest revision has the token, or is still to be made, from the template that has it. */
async function isRequested(api: Api, { address, object, stamp }: Intent, kind: Kind): Promise<boolean> {
  const query = { resource: kind.revisions!.resource, namespace: address.namespace };
  const ifOwned = (each: RevisionObject): Revision | undefined =>
    controllerUidOf(each) === object.metadata.uid ? toRevision(each) : undefined;
  const revisions = await api.list(query, ifOwned).catch((error: unknown) => {
    if (isForbidden(error)) return [];
    throw error;
  });
  const newest = revisions.find(({ name }) => name === kind.progress(object).revision);
  return newest ? (newest.template.token?.count ?? 0) >= stamp.count : revisions.length > 0;
}

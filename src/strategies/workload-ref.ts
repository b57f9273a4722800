import { readTemplate } from "../core/kinds/template.ts";
import { type KubeObject, valueAt } from "../core/model/objects.ts";
import { tokenPatch } from "./patch.ts";
import { markStarted, type RestartRequest, secondStep, type Started } from "./steps.ts";
import type { Strategy, StrategyContext } from "./strategy.ts";

/** For an Argo Rollout with a `workloadRef`: the token goes on the pod template of the object that it names. */
export const workloadRefStrategy: Strategy = {
  // Stamps store this name, so it cannot follow the word `workloadRef`.
  name: "lender",
  replacedBy: "controller",
  twoStep: true,
  changesTemplate: true,
  steps: secondStep(annotateReferenced),
};

async function annotateReferenced(request: RestartRequest, context: StrategyContext): Promise<Started> {
  const { kind, namespace, object, stamp } = request;
  const target = kind.workloadRef?.targetOf(object);
  const address = target && { resource: target.resource, namespace, name: target.name };
  const referenced = address && (await context.api.get<KubeObject>(address));
  if (!referenced) throw new Error("the object that its workloadRef names is gone");

  // That object, or another Rollout that names it, may have been restarted for the same change.
  const { token } = readTemplate(valueAt(referenced, target.templatePath) ?? {});
  if ((token?.count ?? 0) < stamp.count) {
    await context.api.patch(address, tokenPatch(target.templatePath, stamp), "merge", { metadataOnly: true });
  }
  return markStarted(request, context);
}

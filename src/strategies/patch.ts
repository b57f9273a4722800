import { formatToken } from "../core/kinds/template.ts";
import { tokenKey, tokenVariable } from "../core/model/names.ts";
import { nested } from "../core/model/objects.ts";
import type { Token } from "../core/model/workload.ts";
import type { MergePatch } from "../state/stamp-store.ts";
import { second } from "../util/duration.ts";
import { isoTime } from "../util/text.ts";
import type { Strategy } from "./strategy.ts";

// The strategies that take one patch and nothing else.

export const annotationStrategy: Strategy = {
  name: "annotations",
  selectable: true,
  replacedBy: "controller",
  changesTemplate: true,
  restoresRevision: true,
  patch: ({ kind }, { token, restores }) => tokenPatch(kind.templatePath, restores ? restores.token : token),
};

export const variableStrategy: Strategy = {
  name: "env-vars",
  selectable: true,
  replacedBy: "controller",
  changesTemplate: true,
  // A JSON patch, because a merge patch replaces whole lists and custom resources take no strategic merge patch.
  patch({ kind, variableSlot }, { token }) {
    const variable = { name: tokenVariable, value: formatToken(token) };
    const value = variableSlot.endsWith("/value")
      ? variable.value
      : variableSlot.endsWith("/-")
        ? variable
        : [variable];
    return [{ op: "add", path: `/${kind.templatePath.join("/")}/spec/containers/${variableSlot}`, value }];
  },
};

export const restartAtStrategy: Strategy = {
  name: "restart-at",
  replacedBy: "controller",
  keepsRevision: true,
  // Argo replaces the pods from earlier seconds, and `now` may be a second behind the API server.
  patch: (_workload, _restart, now) => ({ spec: { restartAt: isoTime(now + 2 * second) } }),
};

/** With no token, it removes the one that is there. */
export function tokenPatch(templatePath: readonly string[], token: Token | undefined): MergePatch {
  return nested(templatePath, { metadata: { annotations: { [tokenKey]: token ? formatToken(token) : null } } });
}

/** Under `--shadow`: a restart that is only noted. */
export const shadowStrategy: Strategy = { name: "shadow", replacedBy: "nobody" };

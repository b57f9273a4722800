import { formatToken } from "../kinds/template.ts";
import { tokenVariable } from "../model/names.ts";
import type { Token, Workload } from "../model/workload.ts";

export interface Operation {
  op: "add" | "replace";
  path: string;
  value: unknown;
}

/** A JSON patch, since a merge patch replaces whole lists and custom resources take no strategic one. */
export function settingVariable({ kind, variableSlot }: Workload, token: Token): Operation[] {
  const variable = { name: tokenVariable, value: formatToken(token) };
  const value = variableSlot.endsWith("/value") ? variable.value : variableSlot.endsWith("/-") ? variable : [variable];
  return [{ op: "add", path: `/${kind.templatePath.join("/")}/spec/containers/${variableSlot}`, value }];
}

import { ParseError, quote } from "../../util/errors.ts";

/** A workload as people name it: `Deployment/web`, `deploy/web` or `deployments/web`. */
export interface WorkloadRef {
  kind: string;
  name: string;
}

interface Named {
  name: string;
  shortName?: string;
  resource: { plural: string };
}

export function parseWorkloadRef(text: string): WorkloadRef {
  const [, kind, name] = /^([A-Za-z][A-Za-z0-9]*)\/([a-z0-9][-a-z0-9.]{0,252})$/.exec(text) ?? [];
  if (!kind || !name) throw new ParseError(`${quote(text)} is not KIND/NAME, such as Deployment/web`);
  return { kind, name };
}

export function isKindCalled(kind: Named, word: string): boolean {
  const lower = word.toLowerCase();
  return [kind.name.toLowerCase(), kind.shortName, kind.resource.plural].includes(lower);
}

export function kindCalled<K extends Named>(kinds: readonly K[], word: string): K {
  const kind = kinds.find((candidate) => isKindCalled(candidate, word));
  if (!kind) throw new ParseError(`${quote(word)} is not one of ${kinds.map(({ name }) => name).join(", ")}`);
  return kind;
}

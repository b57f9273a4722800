import { ParseError, quote } from "../../util/errors.ts";
import { namedSourceKinds, type SourceId, sourceId } from "./source.ts";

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

/** As kubectl takes it: `ConfigMap/app`, `configmaps/app` or `cm/app`. A shared source is `ConfigMap/team-a/app`. */
export function parseSourceRef(text: string): SourceId {
  const [, word, namespace, name] =
    /^([A-Za-z]+)\/(?:([a-z0-9-]{1,63})\/)?(\*|[a-z0-9][-a-z0-9.]{0,252})$/.exec(text) ?? [];
  if (!word || !name) throw new ParseError(`${quote(text)} is not KIND/NAME, such as ConfigMap/app`);
  return name === "*" ? text : sourceId(kindCalled(namedSourceKinds, word).name, name, namespace);
}

export function isSourceRef(text: string): boolean {
  return namedSourceKinds.some((kind) => isKindCalled(kind, text.split("/", 1)[0]!));
}

import { ParseError, quote } from "../../util/errors.ts";
import { namedSourceKinds, type SourceId, sourceId } from "./source.ts";

/** A workload as people name it: `Deployment/web`, `deploy/web` or `deployment.apps/web`. */
export interface WorkloadRef {
  kind: string;
  name: string;
}

interface Named {
  name: string;
  shortName?: string;
  resource: { plural: string; apiVersion?: string };
}

export function parseWorkloadRef(text: string): WorkloadRef {
  const [, kind, name] = /^([A-Za-z][-A-Za-z0-9.]*)\/([a-z0-9][-a-z0-9.]{0,252})$/.exec(text) ?? [];
  if (!kind || !name) throw new ParseError(`${quote(text)} is not KIND/NAME, such as Deployment/web`);
  return { kind, name };
}

export function isKindCalled(kind: Named, word: string): boolean {
  const { plural, apiVersion = "" } = kind.resource;
  const [version, group] = apiVersion.split("/").reverse();
  const [name, ...rest] = word.toLowerCase().split(".");
  const isInGroup = rest.length === 0 || [group, `${version}.${group}`].includes(rest.join("."));
  return isInGroup && [kind.name.toLowerCase(), kind.shortName, plural].includes(name);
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

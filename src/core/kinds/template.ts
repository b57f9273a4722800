import { shortHash } from "../../util/hash.ts";
import { gitTokenKey, tokenKey, tokenVariable } from "../model/names.ts";
import { type Container, type PodTemplate, type Strings, without } from "../model/objects.ts";
import type { Template, Token } from "../model/workload.ts";

/** Controllers add these to their copies of a template. */
const revisionLabels = ["pod-template-hash", "rollouts-pod-template-hash"];

const reloaderMarkKey = "reloader.stakater.com/last-reloaded-from";

export function readTemplate(template: PodTemplate): Template {
  const { metadata, spec } = template;
  const isMark = ({ name }: { name: string }): boolean => name.startsWith("STAKATER_");
  const containers = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
  const marks = [
    metadata?.annotations?.[reloaderMarkKey] ?? [],
    containers.flatMap(({ env = [] }) => env.filter(isMark)),
  ].flat();
  if (marks.length === 0) return identify(template);

  const unmarked = {
    metadata: { ...metadata, annotations: without(metadata?.annotations, (key) => key === reloaderMarkKey) },
    spec: { ...spec, containers: spec?.containers?.map((container) => withoutVariables(container, isMark)) },
  };
  const reloader = { mark: shortHash(JSON.stringify(marks)), fingerprint: identify(unmarked).fingerprint };
  return { ...identify(template), reloader };
}

function identify({ metadata, spec }: PodTemplate): Template {
  const variables = (spec?.containers ?? []).flatMap(({ env }) => env?.find(isTokenVariable)?.value ?? []);
  const texts = [metadata?.annotations?.[tokenKey], metadata?.annotations?.[gitTokenKey], ...variables];
  const deployed = [
    entriesWithout(metadata?.labels, revisionLabels),
    entriesWithout(metadata?.annotations, [tokenKey, gitTokenKey]),
    variables.length === 0
      ? spec
      : { ...spec, containers: spec?.containers?.map((each) => withoutVariables(each, isTokenVariable)) },
  ];
  return { fingerprint: shortHash(JSON.stringify(deployed)), token: newestToken(texts.map(parseToken)) };
}

/** The variable stays where it is. A new one goes last in the first container, so that no `$(NAME)` changes meaning. */
export function variableSlotIn({ spec }: PodTemplate): string {
  const containers = spec?.containers ?? [];
  const index = containers.findIndex(({ env }) => env?.some(isTokenVariable));
  if (index >= 0) return `${index}/env/${containers[index]!.env!.findIndex(isTokenVariable)}/value`;
  return containers[0]?.env ? "0/env/-" : "0/env";
}

export function formatToken({ hash, count }: Token): string {
  return `${hash}-${count}`;
}

export function parseToken(text: string | undefined): Token | undefined {
  const [, hash, count] = /^([0-9a-f]{32})-(\d{1,9})$/.exec(text ?? "") ?? [];
  return hash === undefined ? undefined : { hash, count: Number(count) };
}

export function newestToken(tokens: (Token | undefined)[]): Token | undefined {
  return tokens.reduce((newest, token) => (token && token.count > (newest?.count ?? -1) ? token : newest), undefined);
}

function entriesWithout(map: Strings | undefined, keys: string[]): [string, string][] {
  return Object.entries(map ?? {}).filter(([key]) => !keys.includes(key));
}

function isTokenVariable({ name }: { name: string }): boolean {
  return name === tokenVariable;
}

function withoutVariables(container: Container, unwanted: (variable: { name: string }) => boolean): Container {
  const env = container.env?.filter((variable) => !unwanted(variable));
  return { ...container, env: env?.length ? env : undefined };
}

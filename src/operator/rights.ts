import pMap from "p-map";
import { deployment } from "../core/kinds/apps.ts";
import { cronJob } from "../core/kinds/batch.ts";
import { templateOf } from "../core/kinds/workload.ts";
import type { KubeObject } from "../core/model/objects.ts";
import { optionalRights, type Right, shadowRights, standardRights, stateRights } from "../core/model/rights.ts";
import { sourceKinds } from "../core/model/source.ts";
import type { Kind } from "../core/model/workload.ts";
import { isAllowed, type ServiceAccount } from "../kube/access.ts";
import { parallelLists } from "../observe/reader.ts";
import type { Context } from "../pass/context.ts";
import { shippedLabel } from "../state/install.ts";
import { unique } from "../util/lists.ts";
import { type Found, problem } from "./finding.ts";

// Whether an install's account has the rights that its settings need.

export interface Install {
  account: ServiceAccount;
  isShadow: boolean;
}

export async function checkRights(
  { api, policy, scope, stateNamespace }: Context,
  install: Install | undefined,
): Promise<Found[]> {
  const account = install?.account;
  const isInScope = ({ resources: [resource] }: Right): boolean =>
    !["secrets", "configmaps", "jobs", "cronjobs"].includes(resource!) ||
    [...policy.sourceKinds.map((kind) => sourceKinds[kind]), ...policy.kinds.map((kind) => kind.resource)].some(
      ({ plural }) => plural === resource,
    );
  const wanted: Right[] = install?.isShadow
    ? shadowRights.filter(isInScope)
    : [
        ...Object.values<Right[]>(standardRights).flat().filter(isInScope),
        ...(policy.allowReload?.length
          ? optionalRights[policy.allowReload.includes("http") ? "reload-http" : "reload-signal"]
          : []),
        ...(policy.pin ? optionalRights.pin.filter(({ names }) => !names) : []),
        ...(policy.pinSecrets ? optionalRights["pin-secrets"] : []),
        ...(policy.central?.checks.some(({ type }) => type === "http") ? optionalRights["checks-http"] : []),
        ...(policy.strategy === "evict" ? optionalRights.eviction : []),
        ...(policy.kinds.some(({ name }) => name === "Rollout") ? optionalRights["argo-rollouts"] : []),
      ];
  const places = [
    ...(scope.namespaces ?? [undefined]).flatMap((namespace) => wanted.map((right) => ({ right, namespace }))),
    ...stateRights.map((right) => ({ right, namespace: stateNamespace })),
  ];
  const who = account ? `the ServiceAccount ${account.namespace}/${account.name}` : "this user";
  const check = async ({ right, namespace }: (typeof places)[number]): Promise<Found[]> => {
    const { group, verbs, names = [undefined], why } = right;
    const accesses = right.resources.flatMap((resource) =>
      verbs.flatMap((verb) => names.map((name) => ({ verb, group, resource, name, namespace }))),
    );
    const allowed = await Promise.all(accesses.map((access) => isAllowed(api, access, account)));
    const denied = accesses.filter((_, index) => !allowed[index]);
    if (denied.length === 0) return [];
    const [deniedVerbs, resources] = [
      unique(denied.map(({ verb }) => verb)),
      unique(denied.map((each) => [each.resource, each.name ?? []].flat().join("/"))),
    ];
    const what = `${who} may not ${deniedVerbs.join(", ")} ${resources.join(", ")} ${namespace ? `in ${namespace}` : "cluster-wide"}`;
    return [problem(what, `Apply this release's manifests, or grant that. It is needed to: ${why}`)];
  };
  return (await pMap(places, check, { concurrency: parallelLists })).flat();
}

/** The shipped Deployment or CronJob. Without either, Restamp is run by whoever asks. */
export async function shippedInstall({ api, stateNamespace: namespace }: Context): Promise<Install | undefined> {
  for (const kind of [deployment, cronJob] as Kind[]) {
    const query = { resource: kind.resource, namespace, labelSelector: shippedLabel };
    const [spec] = await api.list(query, (object: KubeObject) => templateOf(kind, object).spec ?? {});
    if (!spec) continue;
    const isShadow = (spec.containers ?? []).some(
      ({ args, env }) =>
        args?.some((arg) => /^--shadow(=true)?$/.test(arg)) ||
        env?.some(({ name, value }) => name === "RESTAMP_SHADOW" && value === "true"),
    );
    return { account: { namespace, name: spec.serviceAccountName ?? "default" }, isShadow };
  }
  return undefined;
}

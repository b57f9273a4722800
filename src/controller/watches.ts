import type { KubeObject } from "../core/model/objects.ts";
import { mountReports, providerClass, type SourceKind, sourceKinds } from "../core/model/source.ts";
import { withoutHelmReleases } from "../core/stamp/source.ts";
import type { Query } from "../kube/api.ts";
import { ApiError } from "../kube/errors.ts";
import type { Context } from "../reconcile/context.ts";
import type { Coverage } from "../reconcile/coverage.ts";
import { minute, second } from "../util/duration.ts";
import { messageOf } from "../util/errors.ts";
import { backoff, pause } from "../util/sleep.ts";
import type { Hint } from "./hints.ts";

interface Listener {
  onHint(hint: Hint): void;
  /** Writes in these namespaces may have gone unseen. */
  onGap(namespaces: Coverage): void;
}

/** A watch that ends sooner backs off even without an error, or a proxy that cuts watches would cause a hot loop. */
const healthyAfter = 10 * second;
const maxBackoff = { outage: 10 * second, denied: minute };
const deniedStatuses = [403, 404, 405];
const expired = 410;

/**
 * Watches the metadata of every source in scope until the context's signal aborts. It resolves once each watch has
 * its starting point or has failed to get one, so that nothing falls between the first pass and the watches.
 */
export async function startWatches(context: Context, listener: Listener): Promise<void> {
  const { scope, policy } = context;
  const start = (kind: SourceKind, namespace: string | undefined): Promise<void> =>
    new Promise((onStarted) => void keepWatching(context, kind, namespace, { ...listener, onStarted }));
  const namespaces = scope.namespaces?.filter((name) => !scope.ignoredNamespaces.includes(name)) ?? [undefined];
  await Promise.all(namespaces.flatMap((namespace) => policy.sourceKinds.map((kind) => start(kind, namespace))));
}

async function keepWatching(
  { api, signal, log, warnOnce }: Context,
  kind: SourceKind,
  namespace: string | undefined,
  listener: Listener & { onStarted(): void },
): Promise<void> {
  const fieldSelector = withoutHelmReleases(kind);
  const resource = kind === providerClass ? mountReports : sourceKinds[kind];
  const query: Query = { resource, namespace, fieldSelector, metadataOnly: true };
  let version: string | undefined;
  let failures = 0;

  while (!signal.aborted) {
    const began = performance.now();
    let maxDelay = maxBackoff.outage;
    try {
      if (!version) {
        version = await api.latestVersion(query);
        listener.onGap(namespace === undefined ? undefined : [namespace]);
        listener.onStarted();
      }
      for await (const { type, object } of api.watch<KubeObject>(query, version, signal)) {
        const { namespace = "", name, labels, resourceVersion } = object.metadata;
        version = resourceVersion;
        // A SecretProviderClassPodStatus is added and deleted with each pod. Only a modification is a rotation.
        if (resource === mountReports && type === "MODIFIED") listener.onHint({ kind, namespace });
        if (resource !== mountReports && type !== "BOOKMARK") listener.onHint({ kind, namespace, name, labels });
      }
    } catch (error) {
      const status = error instanceof ApiError ? error.status : 0;
      if (status === expired) version = undefined;
      if (deniedStatuses.includes(status)) {
        warnOnce(`changes will wait for --schedule (--watch=false silences this): ${messageOf(error)}`);
        maxDelay = maxBackoff.denied;
      } else log.debug(`a watch broke: ${messageOf(error)}`);
    }
    listener.onStarted();
    if (performance.now() - began > healthyAfter) failures = 0;
    else await pause(backoff(failures++, maxDelay), signal);
  }
  listener.onStarted();
}

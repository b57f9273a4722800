import type { ObjectMeta } from "../../core/model/objects.ts";
import { sourceId, type SourceKind } from "../../core/model/source.ts";
import type { Watched, WatchedWrite, Workload } from "../../core/model/workload.ts";

/** A write matters here only until the next pass over its namespace. */
const mostRemembered = 2000;

/** The latest writes to sources and to pod templates, as the watches reported them. */
export class WriteLog {
  readonly #sources = new Map<string, WatchedWrite>();
  readonly #deploys = new Map<string, { template: string; version: number }>();

  constructor(private readonly now: () => number) {}

  noteSource(kind: SourceKind, { namespace, name, resourceVersion }: ObjectMeta, isEdit: boolean): void {
    const write = { version: Number(resourceVersion), at: this.now(), isEdit };
    remember(this.#sources, `${namespace} ${sourceId(kind, name)}`, write);
  }

  noteWorkload(before: Workload | undefined, { uid, template, resourceVersion }: Workload): void {
    if (before?.uid === uid && before.template.fingerprint === template.fingerprint) return;
    remember(this.#deploys, uid, { template: template.fingerprint, version: Number(resourceVersion) });
  }

  factsOf({ uid, namespace, template }: Workload): Watched {
    const deploy = this.#deploys.get(uid);
    return {
      deployVersion: deploy?.template === template.fingerprint ? deploy.version : undefined,
      writeTo: (id) => this.#sources.get(`${namespace} ${id}`),
    };
  }
}

function remember<T>(latest: Map<string, T>, key: string, value: T): void {
  latest.delete(key);
  latest.set(key, value);
  if (latest.size > mostRemembered) latest.delete(latest.keys().next().value!);
}

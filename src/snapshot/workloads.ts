import pMap from "p-map";
import { UnreachableError } from "../kube/errors.ts";
import { messageOf } from "../model/errors.ts";
import type { KubeObject } from "../model/objects.ts";
import { formatSelector, selects } from "../model/selector.ts";
import { type Kind, pathOf } from "../model/workload.ts";
import { type Subject, subjectReader } from "../rules/subject.ts";
import { parallelGets, parallelLists, type Reach, type Reader } from "./reader.ts";

export interface Workloads {
  subjects: Subject[];
  /** Reads that failed. The workloads behind them are unknown, so they have no outcome. */
  errors: string[];
}

export interface Wanted {
  kind: Kind;
  namespace: string;
  name: string;
}

/** The workloads in reach that opted in. */
export async function readWorkloads(reader: Reader, reach: Reach): Promise<Workloads> {
  const { api, policy, scope } = reader;
  if (scope.workloads) return readNamed(reader, reach);

  const errors: string[] = [];
  const toSubject = converter(reader, errors);
  const labelSelector = scope.workloadSelector && formatSelector(scope.workloadSelector);
  const lists = (reach.namespaces ?? [undefined]).flatMap((namespace) =>
    policy.kinds.map((kind) => ({ kind, namespace })),
  );
  const pages = await pMap(
    lists,
    ({ kind, namespace }) =>
      api
        .list({ resource: kind.resource, namespace, labelSelector }, (object: KubeObject) =>
          reach.includes(object.metadata.namespace ?? "") ? toSubject(kind, object) : undefined,
        )
        .catch((error: unknown) => noted(error, errors)),
    { concurrency: parallelLists * 2 },
  );
  return { subjects: pages.flat(), errors };
}

/** `undefined` when it is gone or has opted out. */
export async function rereadWorkload(reader: Reader, { kind, namespace, name }: Wanted): Promise<Subject | undefined> {
  const object = await reader.api.get<KubeObject>({ resource: kind.resource, namespace, name });
  return object && converter(reader, [])(kind, object);
}

async function readNamed(reader: Reader, reach: Reach): Promise<Workloads> {
  const errors: string[] = [];
  const toSubject = converter(reader, errors);
  const wanted = reach.namespaces!.flatMap((namespace) =>
    reader.scope.workloads!.map((ref) => ({ ...ref, namespace })),
  );
  const read = async ({ kind, namespace, name }: Wanted): Promise<Subject[]> => {
    const path = pathOf({ kind: kind.name, namespace, name });
    const object = await reader.api.get<KubeObject>({ resource: kind.resource, namespace, name });
    if (!object) throw new Error(`${path} does not exist`);
    const subject = toSubject(kind, object);
    if (!subject) reader.warnOnce(`${path} has not opted in, so there is nothing to do for it`);
    return subject ? [subject] : [];
  };
  const found = await pMap(wanted, (each) => read(each).catch((error: unknown) => noted(error, errors)), {
    concurrency: parallelGets,
  });
  return { subjects: found.flat(), errors };
}

function converter(reader: Reader, errors: string[]): (kind: Kind, object: KubeObject) => Subject | undefined {
  const read = subjectReader(reader.policy);
  const { workloadSelector = [] } = reader.scope;
  return (kind, object) => {
    const { namespace = "", name, labels, deletionTimestamp } = object.metadata;
    if (deletionTimestamp || !selects(workloadSelector, labels)) return undefined;
    const path = (): string => pathOf({ kind: kind.name, namespace, name });
    try {
      const { subject, warnings } = read(kind, object);
      for (const warning of warnings) reader.warnOnce(`${path()}: ${warning}`);
      return subject;
    } catch (error) {
      // The API server checks little of a custom resource, and one odd object must not cost the whole list.
      errors.push(`${path()} has no pod template that Restamp can read: ${messageOf(error)}`);
      return undefined;
    }
  };
}

/** With the server gone there is no point in going on. */
function noted(error: unknown, errors: string[]): never[] {
  if (error instanceof UnreachableError) throw error;
  errors.push(messageOf(error));
  return [];
}

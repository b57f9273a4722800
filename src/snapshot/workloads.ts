import pMap from "p-map";
import type { KubeObject } from "../core/model/objects.ts";
import { formatSelector } from "../core/model/selector.ts";
import { type Kind, type Lender, pathOf } from "../core/model/workload.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { isForbidden, UnreachableError } from "../kube/errors.ts";
import { messageOf } from "../util/errors.ts";
import { compareText } from "../util/lists.ts";
import { type ListScope, parallelGets, parallelLists, type Reader } from "./reader.ts";
import { asServed } from "./served.ts";
import { type Converter, converter, withBorrowedTemplate } from "./subjects.ts";

export interface Workloads {
  subjects: ManagedWorkload[];
  /** Reads that failed. The workloads behind them are unknown, so they have no outcome. */
  errors: string[];
}

export interface Wanted {
  kind: Kind;
  namespace: string;
  name: string;
}

/** An object that cannot be judged until its lender has been read. */
interface Borrower {
  kind: Kind;
  object: KubeObject;
  lender: Lender;
}

/** The workloads in reach that opted in. */
export async function readWorkloads(reader: Reader, reach: ListScope): Promise<Workloads> {
  const { api, policy, scope } = reader;
  if (scope.workloads) return readNamed(reader, reach);

  const errors: string[] = [];
  const forbidden = new Set<string>();
  const toSubject = converter(reader);
  const labelSelector = scope.workloadSelector && formatSelector(scope.workloadSelector);
  const list = ({ kind, namespace }: { kind: Kind; namespace?: string }): Promise<(ManagedWorkload | Borrower)[]> =>
    api
      .list({ resource: kind.resource, namespace, labelSelector }, (object: KubeObject) => {
        if (!reach.includes(object.metadata.namespace ?? "")) return undefined;
        const lender = kind.borrowing?.lenderOf(object);
        return lender ? { kind, object, lender } : toSubject(kind, object);
      })
      .catch((error: unknown) => {
        if (!kind.optional || !isForbidden(error)) return noted(error, errors);
        forbidden.add(kind.resource.plural);
        return [];
      });

  const served = policy.kinds.map((kind) => asServed(reader, kind).catch((error: unknown) => noted(error, errors)));
  const kinds = (await Promise.all(served)).flatMap((kind) => kind ?? []);
  const lists = (reach.namespaces ?? [undefined]).flatMap((namespace) => kinds.map((kind) => ({ kind, namespace })));
  const found = (await pMap(lists, list, { concurrency: parallelLists * 2 })).flat();
  if (forbidden.size > 0) {
    const plurals = [...forbidden].sort(compareText).join(",");
    reader.warnOnce(`passing over ${plurals}, which Restamp may not list; allow it, or set --ignored-workload-types`);
  }
  return { subjects: await withBorrowers(reader, found, toSubject, errors), errors };
}

/** `undefined` when it is gone or has opted out. */
export async function rereadWorkload(reader: Reader, wanted: Wanted): Promise<ManagedWorkload | undefined> {
  const object = await readOne(reader, wanted);
  return object && converter(reader)(wanted.kind, object);
}

async function readOne({ api }: Reader, { kind, namespace, name }: Wanted): Promise<KubeObject | undefined> {
  const object = await api.get<KubeObject>({ resource: kind.resource, namespace, name });
  return object && withBorrowedTemplate(api, kind, object);
}

/** A lender with no pods of its own is left to its borrower, so that one change is not acted on twice. */
async function withBorrowers(
  { api }: Reader,
  found: (ManagedWorkload | Borrower)[],
  toSubject: Converter,
  errors: string[],
): Promise<ManagedWorkload[]> {
  const lent = new Set<string>();
  const resolve = async ({ kind, object, lender }: Borrower): Promise<ManagedWorkload[]> => {
    const subject = toSubject(kind, await withBorrowedTemplate(api, kind, object));
    if (subject) lent.add(`${object.metadata.namespace}/${lender.resource.plural}/${lender.name}`);
    return subject ? [subject] : [];
  };
  const borrowers = await pMap(
    found.filter((each) => "lender" in each),
    (each) => resolve(each).catch((error: unknown) => noted(error, errors)),
    { concurrency: parallelGets },
  );
  const onlyLends = ({ workload: { kind, namespace, name, progress } }: ManagedWorkload): boolean =>
    progress.wanted === 0 && lent.has(`${namespace}/${kind.resource.plural}/${name}`);
  return [...found.filter((each) => "workload" in each).filter((each) => !onlyLends(each)), ...borrowers.flat()];
}

async function readNamed(reader: Reader, reach: ListScope): Promise<Workloads> {
  const errors: string[] = [];
  const toSubject = converter(reader);
  const wanted = reach.namespaces!.flatMap((namespace) =>
    reader.scope.workloads!.map((ref) => ({ ...ref, namespace })),
  );
  const read = async ({ kind: asked, namespace, name }: Wanted): Promise<ManagedWorkload[]> => {
    const path = pathOf({ kind: asked.name, namespace, name });
    const kind = await asServed(reader, asked);
    const object = kind && (await readOne(reader, { kind, namespace, name }));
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

/** With the server gone there is no point in going on. */
function noted(error: unknown, errors: string[]): never[] {
  if (error instanceof UnreachableError) throw error;
  errors.push(messageOf(error));
  return [];
}

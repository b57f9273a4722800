import type { KubeObject } from "../support/objects.ts";
import type { Sandbox } from "../support/sandbox.ts";

// Format version 1 keyed a Secret's digests by its UID, so whoever saw that UID could test guesses at the value.

/** A stamp's `good` holds only this much of a composite hash. */
const hashPrefix = 12;

const isSecret = (id: string): boolean => id.startsWith("Secret");
const stampIn = ({ metadata }: KubeObject): string | undefined => metadata.annotations?.["restamp.io/stamp"];
/** A revision only holds its controller's copy of a stamp, and Restamp never writes to one. */
const isWorkload = (object: KubeObject): boolean =>
  !["ReplicaSet", "ControllerRevision"].includes(object.kind) && stampIn(object) !== undefined;

/** The guessable digests in recorded stamps and state, if the install has a key to replace them with. */
export function guessableDigestsIn(objects: KubeObject[]): string[] {
  const named = (name: string) => objects.find(({ metadata }) => metadata.name === name);
  if (!named("restamp-key")) return [];
  const stored = (key: string): any[] => JSON.parse(named("restamp-state")?.data[key] ?? "{}").value ?? [];
  return [
    ...objects.filter(isWorkload).flatMap((workload) => inStamp(JSON.parse(stampIn(workload)!))),
    ...stored("halts").flatMap(({ source, version }) => (isSecret(source) ? version.local : [])),
    ...stored("approvals").flatMap(({ sources, hash }) => (sources.some(isSecret) ? hash.slice(0, hashPrefix) : [])),
  ];
}

function inStamp({ sources, groups, hash, old, owed, rollout }: any): string[] {
  const secrets = Object.entries<any>({ ...sources, ...groups }).filter(([id]) => isSecret(id));
  if (secrets.length === 0) return [];
  // The entry `@` of `values` is a digest of the UID alone.
  const digests = secrets.flatMap(([, { digest, values = "" }]) => [
    digest,
    ...values.split(",").map((entry) => !entry.startsWith("@:") && entry.split(":")[1]),
  ]);
  // A token that is on its way through Git has to be recognised when it arrives.
  const hashes = [hash, old?.hash, owed?.to, rollout?.good].filter((each) => each !== owed?.sent?.hash);
  return [...digests, ...hashes.map((each) => each?.slice(0, hashPrefix))].filter(Boolean);
}

/** The stamps that the recorded workloads have now, and Restamp's ConfigMaps. */
export async function storedNow(scope: Sandbox[], recorded: KubeObject[]): Promise<string> {
  const stamps = recorded.filter(isWorkload).map(async ({ kind, metadata }) => {
    const ns = scope.find(({ name }) => name === metadata.namespace)!;
    return stampIn(await ns.get(kind, metadata.name));
  });
  const state = ["restamp-state", "restamp-history"].map(async (name) =>
    Object.values((await scope[0]!.get("ConfigMap", name))?.data ?? {}),
  );
  return (await Promise.all([...stamps, ...state])).flat().join("\n");
}

import type { Answer, Check, Reading, Subject } from "../../core/model/check.ts";
import type { Pod, Workload } from "../../core/model/workload.ts";
import type { Probe } from "../../core/pacing/probes.ts";
import { lastReadConfigAt } from "../../core/verdict/pod-age.ts";
import { formatDuration } from "../../util/duration.ts";
import { messageOf } from "../../util/errors.ts";
import { readPodFacts } from "../pods.ts";
import type { Reader } from "../reader.ts";
import { askPods } from "./http.ts";
import { askPrometheus } from "./prometheus.ts";

export type CheckReader = Reader & { signal: AbortSignal };

/** One answer about the ready ones among these pods. Whatever goes wrong makes it unknown. */
export async function readCheck(reader: CheckReader, check: Check, workload: Workload, pods: Pod[]): Promise<Answer> {
  const timeout = AbortSignal.timeout(check.timeout);
  const signal = AbortSignal.any([reader.signal, timeout]);
  const subject = subjectOf(workload, pods);
  let query: string | undefined;
  try {
    if (check.type === "http") return await askPods(reader.api, check, subject, signal);
    query = check.query(subject);
    if (reader.hasForeignRules && (check.tokenFile ?? check.caFile))
      throw new Error("it needs a file of the install's pod. Run the command there, or give --config");
    return { ...(await askPrometheus(check, query, signal)), query };
  } catch (error) {
    const text = timeout.aborted ? `no answer came in ${formatDuration(check.timeout)}` : messageOf(error);
    return { result: "unknown", text, query };
  }
}

/** A reading for a pass. Never throws. */
export async function takeReading(reader: CheckReader, { check, workload, pods, peers }: Probe): Promise<Reading> {
  const at = Math.floor(reader.api.now());
  const answer = await readCheck(reader, check, workload, pods ?? (await readPods(reader, [workload]))(workload));
  if (answer.result !== "fail" || peers.length === 0) return { ...answer, at };

  const workloads = peers.map((peer) => peer.workload);
  const podsOf = await readPods(reader, workloads);
  const answers = await Promise.all(
    peers.map(({ workload, changedAt }) => {
      const old = podsOf(workload).filter((pod) => lastReadConfigAt(pod) <= changedAt);
      return readCheck(reader, check, workload, old);
    }),
  );
  // A query that does not tell the workloads apart has only measured the same thing again.
  const others = answers.filter(({ query }) => query === undefined || query !== answer.query);
  return { ...answer, at, peers: others.map(({ result }) => result) };
}

/** A workload whose pods cannot be read has none. */
export async function readPods(reader: Reader, workloads: Workload[]): Promise<(workload: Workload) => Pod[]> {
  const facts = await readPodFacts(reader, { namespaces: [], includes: () => true }, workloads, new Map());
  return ({ uid }) => facts.get(uid)?.pods ?? [];
}

function subjectOf({ namespace, name }: Workload, pods: Pod[]): Subject {
  const ready = pods.filter((pod) => pod.ready).map((pod) => pod.name);
  return { namespace, workload: name, pods: ready.sort() };
}

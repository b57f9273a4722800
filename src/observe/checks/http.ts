import pMap from "p-map";
import type { PodObject } from "../../core/kinds/pods.ts";
import type { Answer, HttpCheck, Subject } from "../../core/model/check.ts";
import { reloadPlanOf } from "../../core/selection/reload-plan.ts";
import type { Api } from "../../kube/api.ts";
import { messageOf } from "../../util/errors.ts";
import { counted } from "../../util/text.ts";
import { podResource } from "../pods.ts";

const parallelPods = 8;

/** Asks each pod through the API server, within the limits that a reload has. One that fails decides. */
export async function askPods(api: Api, check: HttpCheck, subject: Subject, signal: AbortSignal): Promise<Answer> {
  const { namespace, pods } = subject;
  if (pods.length === 0) throw new Error("no ready pod is known");
  const ask = async (name: string): Promise<Answer | undefined> => {
    const address = { resource: podResource, namespace, name };
    try {
      signal.throwIfAborted();
      // The pod's own spec counts, since admission may have changed it.
      const pod = await api.get<PodObject>(address);
      if (!pod) throw new Error(`the pod ${name} is gone`);
      const { port, refusal } = reloadPlanOf(pod.spec, { strategy: "http", reloadUrl: check });
      if (refusal) throw new Error(`the pod ${name} is not asked, because ${refusal}`);
      const code = await api.getFromPod(address, { ...check, port: port! }, signal);
      const text = `the pod ${name} answered HTTP ${code} at ${check.path}`;
      return code >= 200 && code < 300 ? undefined : { result: "fail", text };
    } catch (error) {
      return { result: "unknown", text: signal.aborted ? `the pod ${name} did not answer in time` : messageOf(error) };
    }
  };
  const answers = await pMap(pods, ask, { concurrency: parallelPods });
  const passed: Answer = { result: "pass", text: `${counted(pods.length, "pod")} answered 2xx at ${check.path}` };
  return answers.find((each) => each?.result === "fail") ?? answers.find(Boolean) ?? passed;
}

import { definition, type KubeObject, podTemplate, workload } from "../../support/objects.ts";
import type { Sandbox } from "../../support/sandbox.ts";
import { auto, deployApp } from "./app.ts";

const customKinds = {
  Rollout: "argoproj.io/v1alpha1",
  DeploymentConfig: "apps.openshift.io/v1",
  Widget: "example.com/v1",
};
const csi = "secrets-store.csi.x-k8s.io/v1";
const readsCsi = { "secretproviderclass.reloader.stakater.com/reload": "vault" };

/** The app, restarted by eviction, and a workload of each other kind on its ConfigMap, named after that kind. */
export async function deployEveryKind(ns: Sandbox): Promise<KubeObject[]> {
  const envFrom = ["ConfigMap/web"];
  const object = (apiVersion, kind, spec) => ({
    apiVersion,
    kind,
    metadata: { name: kind.toLowerCase(), annotations: { ...auto, "restamp.io/rerun": "true" } },
    spec,
  });
  const run = (name) => ({ template: podTemplate(name, { envFrom, pod: { restartPolicy: "Never" } }) });

  await ns.apply(
    ...Object.entries(customKinds).map(([kind, apiVersion]) => definition(apiVersion, kind)),
    definition(csi, "SecretProviderClass", "secretproviderclasses"),
    definition(csi, "SecretProviderClassPodStatus", "secretproviderclasspodstatuses"),
  );
  await deployApp(ns, { annotations: { "restamp.io/strategy": "evict" } });
  const workloads = await ns.apply(
    workload("StatefulSet", "statefulset", { annotations: auto, envFrom }),
    workload("DaemonSet", "daemonset", { annotations: { ...auto, ...readsCsi }, envFrom }),
    object("batch/v1", "Job", run("job")),
    object("batch/v1", "CronJob", {
      schedule: "0 0 29 2 *",
      jobTemplate: {
        metadata: { labels: { from: "cronjob" } },
        spec: { ...run("cronjob"), ttlSecondsAfterFinished: 600 },
      },
    }),
    ...Object.entries(customKinds).map(([kind, apiVersion]) =>
      object(apiVersion, kind, { template: podTemplate(kind.toLowerCase(), { envFrom }) }),
    ),
  );
  await Promise.all([ns.rolledOut("StatefulSet", "statefulset"), ns.rolledOut("DaemonSet", "daemonset")]);
  return [...workloads, await ns.get("Deployment", "web")];
}

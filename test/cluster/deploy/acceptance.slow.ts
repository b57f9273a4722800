import { expect } from "vitest";
import { type Sandbox, test } from "../../support/sandbox.ts";
import { asYaml, chart, find, helm, kustomize, overlays, templateOf, workloadsIn } from "../../unit/deploy/render.ts";
import { podValues } from "../../unit/deploy/values.ts";

/** Pod Security only warns about a workload, so its Pod is submitted too. All in dry run: the cluster is shared. */
async function submit(ns: Sandbox, objects): Promise<string[]> {
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  await ns.api.patch(`/api/v1/namespaces/${ns.name}`, { metadata: { labels } });
  const pods = workloadsIn(objects).map((workload) => {
    const { metadata, spec } = templateOf(workload);
    return { apiVersion: "v1", kind: "Pod", metadata: { ...metadata, name: workload.metadata.name }, spec };
  });
  const args = ["apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-o=name", "-f=-"];
  const accepted = await ns.kubectl(args, { input: asYaml([...objects, ...pods]) });
  return accepted.split("\n").filter((name) => name.startsWith("pod/"));
}

const folders = [...overlays.map((name) => `kustomize/overlays/${name}`), "jobs/on-demand", "manifests/sidecar"];

test.for(folders)("%s is accepted where restricted is enforced", async (folder, { ns }) => {
  expect(await submit(ns, await kustomize(folder, { namespace: ns.name }))).not.toEqual([]);
});

test("the loop is accepted with its disruption budget and network policy", async ({ ns }) => {
  const components = ["high-availability", "network-policy"];
  const objects = await kustomize("kustomize/overlays/loop", { namespace: ns.name, components });
  expect(await submit(ns, objects)).toEqual(["pod/restamp"]);
});

test.for(["loop", "cronjob"])("the chart in mode %s is accepted, bare and with many values", async (mode, { ns }) => {
  expect(await submit(ns, await helm({ mode }, ns.name))).toEqual(["pod/restamp"]);
  expect(await submit(ns, await helm({ mode, ...podValues }, ns.name))).toEqual(["pod/reloader"]);
});

test("the same check refuses a pod that may gain privileges", async ({ ns }) => {
  const deployment = { containerSecurityContext: { allowPrivilegeEscalation: true } };
  const objects = await helm({ reloader: { deployment } }, ns.name);
  await expect(submit(ns, objects)).rejects.toThrow(/forbidden: violates PodSecurity "restricted/);
});

test("neither a Helm upgrade or rollback nor an apply of either kind empties the key or the state", async ({ ns }) => {
  const data = { key: btoa("filled by Restamp") };
  const filled = Object.entries({ Secret: "restamp-key", ConfigMap: "restamp-state" });
  // By its usual label, every other test on the shared control plane would find this install and join it.
  const upgrade = ["upgrade", "--install", "restamp", chart, "--set=reloader.watchGlobally=false,nameOverride=apart"];
  await ns.helm(upgrade);
  for (const [kind, name] of filled) await ns.patch(kind, name, { data }, { manager: "restamp" });

  await ns.helm([...upgrade, "--set=mode=cronjob,cronjob.suspend=true"]);
  await ns.helm(["rollback", "restamp"]);
  const account = await kustomize("manifests/rbac/account");
  const shipped = filled.map(([kind, name]) => find(account, kind, name));
  for (const { metadata } of shipped) delete metadata.labels;
  await ns.kubectl(["apply", "-f=-"], { input: asYaml(shipped) });
  await ns.applyAs("kustomize-controller", ...shipped);

  for (const [kind, name] of filled) expect((await ns.get(kind, name)).data, name).toEqual(data);
});

import { setTimeout as sleep } from "node:timers/promises";
import colours from "picocolors";
import { main } from "../../src/cli/main.ts";
import { startControlPlane } from "../../test/support/control-plane/start.ts";
import { Sandbox } from "../../test/support/namespace.ts";
import { configMap, deployment, secret, workload } from "../../test/support/objects.ts";
import { installPins, readBy, untilPinsWork } from "../../test/support/pins.ts";

const auto = { "reloader.stakater.com/auto": "true" };
const fromKey = (key: string) => ({ env: [{ name: "V", valueFrom: { configMapKeyRef: { name: "settings", key } } }] });
const api = (image: string) => deployment("api", { annotations: auto, envFrom: ["ConfigMap/api"], image });

const apps = [
  deployment("web", { annotations: auto, container: fromKey("theme"), replicas: 2 }),
  deployment("worker", { annotations: auto, container: fromKey("queue") }),
  workload("StatefulSet", "db", { annotations: auto, envFrom: ["Secret/db"] }),
  deployment("portal", { annotations: { "reloader.stakater.com/search-by-label": "plugins=portal" } }),
  api("api:1"),
];

const services = [..."abcdefgh"].map((letter) => `service-${letter}`);
const shared = (mode: string) => configMap("shared", { mode });

function say(heading: string, ...details: string[]): void {
  console.log([`\n${colours.bold(heading)}`, ...details.map((detail) => `  ${detail}`)].join("\n"));
}

async function restamp(shop: Sandbox, line: string, expectedCode = 0): Promise<void> {
  console.log(colours.dim(`\n$ restamp ${line}`));
  const { stdout, stderr } = process;
  const env = { KUBECONFIG: shop.kubeconfig, NO_COLOR: process.env.NO_COLOR };
  const io = { env, stdout, stderr, cwd: process.cwd(), stdin: () => process.stdin };
  const code = await main(line.split(" "), { ...io, signal: new AbortController().signal });
  if (code !== expectedCode) throw new Error(`restamp ${line} exited with ${code}, and not ${expectedCode}`);
  if (code !== 0) console.log(colours.dim(`exit code ${code}`));
}

async function rolledOut(shop: Sandbox): Promise<void> {
  await Promise.all(apps.map(({ kind, metadata }) => shop.rolledOut(kind, metadata.name)));
}

async function demonstrate(shop: Sandbox): Promise<void> {
  say(
    "1. Deploy five apps",
    "web and worker each use one key of the ConfigMap settings; db uses a Secret; api uses a ConfigMap;",
    "portal names no config at all, and depends on whatever is labelled plugins=portal.",
  );
  await shop.apply(
    configMap("settings", { theme: "light", queue: "orders" }),
    configMap("api", { limit: "10" }),
    secret("db", { password: "first" }),
    ...apps,
  );
  await rolledOut(shop);
  await restamp(shop, "reconcile");

  say(
    "2. Change config while Restamp is not running",
    "Edit the key theme, rotate the Secret, add a plugin, and deploy a new api image together with its config.",
  );
  await sleep(1000);
  await shop.apply(
    configMap("settings", { theme: "dark", queue: "orders" }),
    secret("db", { password: "second" }),
    configMap("charts", { "plugin.js": "…" }, { labels: { plugins: "portal" } }),
    configMap("api", { limit: "20" }),
    api("api:2"),
  );
  await rolledOut(shop);
  await restamp(shop, "status");
  await restamp(shop, "explain deployment/portal");

  say(
    "3. Catch up, two rollouts at a time",
    "The soak, which watches each new pod for 30 seconds, is off until step 5.",
  );
  await restamp(shop, "reconcile --max-rollouts 2 --wait --soak 0s");
  await rolledOut(shop);

  const counts = apps.map(
    async ({ kind, metadata: { name } }) => `${name} ${(await shop.revisions(kind, name)).length - 1}`,
  );
  const themes = (await shop.startedWith("web", "ConfigMap/settings")).map((settings) => settings?.theme);
  say(
    "4. What the cluster shows",
    `Rollouts since step 1: ${(await Promise.all(counts)).join(", ")}.`,
    `The theme that web's pods started with: ${themes.join(", ")}.`,
  );
  await restamp(shop, "reconcile");
}

async function showServices(fleet: Sandbox): Promise<void> {
  await Promise.all(services.map((name) => fleet.rolledOut("Deployment", name)));
  console.log();
  for (const name of services) {
    const pods = await fleet.pods(name);
    const configs = await Promise.all(pods.map((pod) => fleet.podStartedWith(pod, readBy(pod, "ConfigMap/shared"))));
    const rollouts = (await fleet.revisions("Deployment", name)).length - 1;
    console.log(`  ${name} is ready with mode=${configs.map((config) => config?.mode).join()}; rollouts: ${rollouts}`);
  }
}

async function healBadValue(fleet: Sandbox): Promise<void> {
  say(
    "5. A bad value stops at one workload of eight, and heals itself",
    "Eight Deployments with no probes share a ConfigMap. Its new value makes the process exit after 12 seconds.",
    "With --pin, Restamp keeps each value that a workload runs, so it can take the workload back.",
  );
  const consumers = services.map((name) => deployment(name, { annotations: auto, envFrom: ["ConfigMap/shared"] }));
  await fleet.apply(shared("good"), ...consumers);
  await Promise.all(services.map((name) => fleet.rolledOut("Deployment", name)));
  await untilPinsWork(fleet);
  await restamp(fleet, "reconcile -n fleet --pin");
  await fleet.nextSecond();
  await fleet.kubectl(["patch", "configmap", "shared", "-p", '{"data":{"mode":"crash-after-12s"}}']);
  await restamp(fleet, "reconcile -n fleet --pin --wait", 1);

  say(
    "6. All eight serve the good value, even after every pod is replaced",
    "Nobody has corrected the ConfigMap, and Restamp is not running. Delete every pod, as a drain would.",
  );
  await Promise.all(services.map((name) => fleet.rolledOut("Deployment", name)));
  for (const { metadata } of await fleet.list("Pod")) await fleet.delete("Pod", metadata.name);
  console.log(`\n  The ConfigMap still has mode=${(await fleet.get("ConfigMap", "shared")).data.mode}`);
  await showServices(fleet);
  await restamp(fleet, "status -n fleet --pin");
}

console.log("Starting etcd, kube-apiserver and kube-controller-manager on loopback. Only the kubelet is simulated.");
const plane = await startControlPlane();
try {
  // The API server takes a while to load the policy, so it does that during the first steps.
  const fleet = await Sandbox.create(plane.cluster, "fleet");
  await installPins(fleet);
  await demonstrate(await Sandbox.create(plane.cluster, "shop"));
  await healBadValue(fleet);
} finally {
  await plane.stop();
  console.log("\nThe control plane is stopped, and its files are removed.");
}

import { setTimeout as sleep } from "node:timers/promises";
import colours from "picocolors";
import { main } from "../../src/cli/main.ts";
import { startControlPlane } from "../../test/support/control-plane/start.ts";
import { Sandbox } from "../../test/support/namespace.ts";
import { configMap, deployment, secret, workload } from "../../test/support/objects.ts";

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

async function stopBadValue(fleet: Sandbox): Promise<void> {
  const show = async (): Promise<void> => {
    console.log();
    for (const name of services) {
      const modes = (await fleet.startedWith(name, "ConfigMap/shared")).map((config) => config?.mode);
      const rollouts = (await fleet.revisions("Deployment", name)).length - 1;
      console.log(`  ${name} has mode=${modes.join()}; rollouts so far: ${rollouts}`);
    }
  };
  say(
    "5. A bad value stops at one workload of eight",
    "Eight Deployments with no probes share a ConfigMap. Its new value makes the process exit after 12 seconds.",
  );
  const consumers = services.map((name) => deployment(name, { annotations: auto, envFrom: ["ConfigMap/shared"] }));
  await fleet.apply(shared("old"), ...consumers);
  await Promise.all(services.map((name) => fleet.rolledOut("Deployment", name)));
  await restamp(fleet, "reconcile -n fleet");
  await fleet.nextSecond();
  await fleet.apply(shared("crash-after-12s"));
  await restamp(fleet, "reconcile -n fleet --wait", 1);
  await show();

  say(
    "6. The correction reaches all eight",
    "The broken one goes first, then three, then four. The soak is cut from 30 seconds to 2 to keep this short.",
  );
  await fleet.apply(shared("new"));
  await restamp(fleet, "reconcile -n fleet --wait --soak 2s");
  await show();
}

console.log("Starting etcd, kube-apiserver and kube-controller-manager on loopback. Only the kubelet is simulated.");
const plane = await startControlPlane();
try {
  await demonstrate(await Sandbox.create(plane.cluster, "shop"));
  await stopBadValue(await Sandbox.create(plane.cluster, "fleet"));
} finally {
  await plane.stop();
  console.log("\nThe control plane is stopped, and its files are removed.");
}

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

function say(heading: string, ...details: string[]): void {
  console.log([`\n${colours.bold(heading)}`, ...details.map((detail) => `  ${detail}`)].join("\n"));
}

async function restamp(shop: Sandbox, ...args: string[]): Promise<void> {
  console.log(colours.dim(`\n$ restamp ${args.join(" ")}`));
  const { stdout, stderr } = process;
  const env = { KUBECONFIG: shop.kubeconfig, NO_COLOR: process.env.NO_COLOR };
  const io = { env, stdout, stderr, cwd: process.cwd(), stdin: () => process.stdin };
  const code = await main(args, { ...io, signal: new AbortController().signal });
  if (code !== 0) throw new Error(`restamp ${args.join(" ")} exited with ${code}`);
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
  await restamp(shop, "explain", "deployment/portal");

  say("3. One pass catches up, two rollouts at a time");
  await restamp(shop, "reconcile", "--max-rollouts", "2", "--wait");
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

console.log("Starting etcd, kube-apiserver and kube-controller-manager on loopback. Only the kubelet is simulated.");
const plane = await startControlPlane();
try {
  await demonstrate(await Sandbox.create(plane.cluster, "shop"));
} finally {
  await plane.stop();
  console.log("\nThe control plane is stopped, and its files are removed.");
}

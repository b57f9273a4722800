import { expect } from "vitest";
import project from "../../package.json" with { type: "json" };
import type { Sandbox } from "../support/namespace.ts";
import { configMap, type KubeObject, secret } from "../support/objects.ts";
import { isReady } from "../support/rollout.ts";
import { currentTarget } from "./harness/target.ts";
import { app, logOf, untilSeen } from "./support/app.ts";
import { eventually, test } from "./support/fixtures.ts";
import { adopted, evaluateIn, installChart, installKustomized, podsOfRestamp } from "./support/install.ts";

function readyPod(home: Sandbox): Promise<KubeObject> {
  return eventually(async () => {
    const pods = await podsOfRestamp(home);
    expect(pods.map(isReady)).toEqual([true]);
    return pods[0]!;
  });
}

function lastExitCode(home: Sandbox): Promise<number> {
  return eventually(
    async () => (await podsOfRestamp(home))[0]!.status.containerStatuses[0].lastState.terminated.exitCode,
  );
}

async function expectLockedDownAndCleanStop(home: Sandbox, pod: KubeObject): Promise<void> {
  expect(await evaluateIn(home, pod, "process.getuid()")).toBe("1000");
  expect(await evaluateIn(home, pod, 'fs.readFileSync("/proc/mounts", "utf8")')).toMatch(/ \/ \S+ ro,/);
  expect(await home.kubectl(["exec", pod.metadata.name, "--", "restamp", "--version"])).toContain(project.version);

  // The command dies with the container that it runs in, sometimes before it can report success.
  await evaluateIn(home, pod, 'process.kill(1, "SIGTERM")').catch(({ message }) => expect(message).toContain("137"));
  expect(await lastExitCode(home)).toBe(0);
}

test("the default image is small, has no program but Restamp, and stops cleanly", async ({ ns, newNamespace }) => {
  const home = await newNamespace();
  await installKustomized(home, { resources: ["kustomize/overlays/loop"], watch: [ns] });
  const pod = await readyPod(home);

  const programs = 'process.env.PATH.split(":").filter(fs.existsSync).flatMap((each) => fs.readdirSync(each)).join()';
  const found = (await evaluateIn(home, pod, programs)).split(",");
  expect(found.filter((name) => ["restamp", "sh", "git", "ssh", "kustomize"].includes(name))).toEqual(["restamp"]);
  const { images } = (await ns.api.get(`/api/v1/nodes/${pod.spec.nodeName}`)).status;
  const { sizeBytes } = images.find(({ names }) => names.some((name) => name.endsWith(currentTarget().image)));
  expect(sizeBytes / 2 ** 20).toBeLessThan(170);
  await expectLockedDownAndCleanStop(home, pod);
});

test("the default image refuses write-back at the start", async ({ ns, newNamespace }) => {
  const home = await newNamespace();
  await installChart(home, { watch: [ns], env: { RESTAMP_GIT_REPO: "/tmp/fleet.git" } });

  expect(await lastExitCode(home)).toBe(2);
  const [pod] = await podsOfRestamp(home);
  await eventually(async () => expect(await logOf(home, pod!, "restamp")).toContain("whose tag ends in -git"));
});

test("the overlay git runs the variant, which commits a restart and stops cleanly", async ({ ns, newNamespace }) => {
  const home = await newNamespace();
  await home.apply(secret("restamp-git", { identity: "unused", known_hosts: "unused" }));
  const env = { RESTAMP_GIT_REPO: "/tmp/fleet.git", RESTAMP_GIT_PATH: "." };
  await installKustomized(home, { resources: ["kustomize/overlays/git"], watch: [ns], env });
  const pod = await readyPod(home);
  const shell = (script: string, ...args: string[]) =>
    home.kubectl(["exec", pod.metadata.name, "--", "sh", "-ec", `exec 2>&1; ${script}`, "sh", ...args]);
  const web = app("web");
  await shell(
    `git init -q -b main /tmp/checkout; cd /tmp/checkout
    printf %s "$1" > web.json; printf 'namespace: %s\\nresources: [web.json]\\n' "$2" > kustomization.yaml
    git add .; git -c user.name=Test -c user.email=test@example.com commit -qm Start
    git clone -q --bare . /tmp/fleet.git`,
    JSON.stringify(web, null, 2),
    ns.name,
  );
  await ns.apply(configMap("app", { value: "1" }), web);
  await untilSeen(ns, "web", ["1"]);
  await adopted(ns, "web");

  await ns.apply(configMap("app", { value: "2" }));
  await eventually(async () =>
    expect(await shell("git -C /tmp/fleet.git show main")).toContain("restamp.io/git-restart"),
  );
  // `ssh -G` connects to nothing, but fails for a uid that has no name.
  expect(await shell("ssh -TG localhost")).toMatch(/^user \w+$/m);
  await expectLockedDownAndCleanStop(home, pod);
});

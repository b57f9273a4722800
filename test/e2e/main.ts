// `npm run test:e2e [-- FILTER and other arguments of vitest]`, or `-- --exec COMMAND...` to run that instead.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { join } from "node:path";
import { onExit } from "signal-exit";
import { findBinaries } from "../support/control-plane/binaries/find.ts";
import { scratchDirectory } from "../support/control-plane/scratch.ts";
import { connectToCluster } from "./harness/external.ts";
import { findNodePrograms, prepareHost } from "./harness/host.ts";
import { buildBusyboxImage, buildNginxImage, buildRestampImages, restampImage } from "./harness/images.ts";
import { isolated } from "./harness/isolation.ts";
import type { NodeOptions } from "./harness/node.ts";
import { root, targetEnv } from "./harness/target.ts";

const args = process.argv.slice(2);
const vitest = [
  process.execPath,
  join(root, "node_modules/vitest/vitest.mjs"),
  "run",
  "--config=test/e2e/vitest.config.ts",
];
const command = args[0] === "--exec" ? args.slice(1) : [...vitest, ...args];

const directory = scratchDirectory("restamp-e2e-").path;
// An interrupted run kills its children outright, so their temporary files must go with this folder.
process.env.TMPDIR = directory;
// Ctrl-C arrives twice, from the terminal and from npm. Without a listener, the second would cut the clean-up short.
for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

async function onOwnNode(): Promise<number> {
  await prepareHost();
  const binaries = await findBinaries();
  const programs = findNodePrograms(binaries);
  const archives = [
    join(directory, "busybox.tar"),
    join(directory, "restamp.tar"),
    join(directory, "restamp-git.tar"),
    join(directory, "nginx.tar"),
  ] as const;
  console.error(`Building ${restampImage} and its -git variant`);
  await buildBusyboxImage(archives[0]);
  await buildRestampImages(archives[1], archives[2], binaries.kustomize);
  await buildNginxImage(archives[3]);

  console.error("Starting a node");
  const options: NodeOptions = { binaries, programs, directory, archives };
  const init = [process.execPath, "--import=tsx", "test/e2e/harness/init.ts", JSON.stringify(options)];
  return exitCodeOf(isolated(["--net", "--uts", "--ipc"], [...init, ...command]));
}

async function onCluster(kubeconfig: string, image: string | undefined): Promise<number> {
  if (!image)
    throw new Error(
      "E2E_KUBECONFIG needs E2E_IMAGE: an image of this Dockerfile that the cluster can run, beside its -git variant.",
    );
  const cluster = await connectToCluster(kubeconfig, await findBinaries(), directory);
  return exitCodeOf(command, targetEnv({ cluster, image }));
}

async function exitCodeOf([program, ...rest]: string[], env = process.env): Promise<number> {
  const child = spawn(program!, rest, { cwd: root, env, stdio: "inherit" });
  onExit(() => void child.kill("SIGKILL"));
  const [code] = await once(child, "close");
  return code ?? 1;
}

try {
  if (command.length === 0) throw new Error("--exec needs a command.");
  const { E2E_KUBECONFIG, E2E_IMAGE } = process.env;
  process.exitCode = await (E2E_KUBECONFIG ? onCluster(E2E_KUBECONFIG, E2E_IMAGE) : onOwnNode());
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}

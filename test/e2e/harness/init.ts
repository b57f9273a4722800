// The first process in the node's namespaces: starts the node, runs a command beside it, and ends with that command.
import { spawnSync } from "node:child_process";
import { restampImage } from "./images.ts";
import { startNode } from "./node.ts";
import { targetEnv } from "./target.ts";

const [options, program, ...args] = process.argv.slice(2);
try {
  const cluster = await startNode(JSON.parse(options!));
  const { status, error } = spawnSync(program!, args, {
    env: targetEnv({ cluster, image: restampImage }),
    stdio: "inherit",
  });
  if (error) throw error;
  process.exit(status ?? 1);
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}

import { spawn } from "node:child_process";
import { readFile } from "node:fs/promises";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { finished } from "node:stream";
import * as v from "valibot";
import { codeOf, quote, UsageError } from "../util/errors.ts";
import type { Logger } from "../util/logger.ts";
import { oneLine } from "../util/text.ts";
import { CredentialsError } from "./errors.ts";
import type { Cluster, ExecPlugin } from "./kubeconfig.ts";
import { parseObject } from "./response.ts";
import { inSeconds } from "./timings.ts";

// KubeConfig can run plugins too, but with no deadline, no KUBERNETES_EXEC_INFO and no way to drop a refused token.

const text = v.nullish(v.string());
const credentialSchema = v.object({
  status: v.pipe(
    v.object({ token: text, clientCertificateData: text, clientKeyData: text, expirationTimestamp: text }),
    v.check((status) => Boolean(status.token || (status.clientCertificateData && status.clientKeyData))),
  ),
});

export type PluginCredential = v.InferOutput<typeof credentialSchema>["status"];

export interface PluginSettings {
  env: NodeJS.ProcessEnv;
  timeoutMs: number;
  log: Logger;
}

const maxOutputLength = 1024 * 1024;

/** Runs a kubeconfig's `exec` plugin, with no terminal. */
export async function runPlugin(
  plugin: ExecPlugin,
  cluster: Cluster,
  settings: PluginSettings,
): Promise<PluginCredential> {
  if (!plugin.command) throw new UsageError("the kubeconfig's credential plugin has no command");
  const request = {
    apiVersion: plugin.apiVersion,
    kind: "ExecCredential",
    spec: { interactive: false, cluster: plugin.provideClusterInfo ? await clusterInfo(cluster) : undefined },
  };
  const env = {
    ...settings.env,
    ...Object.fromEntries((plugin.env ?? []).map(({ name, value }) => [name, value ?? ""])),
    KUBERNETES_EXEC_INFO: JSON.stringify(request),
  };
  const result = v.safeParse(credentialSchema, parseObject(await outputOf(plugin, { ...settings, env })));
  if (!result.success) throw failure(plugin, "printed no ExecCredential with a token or a client certificate");
  return result.output.status;
}

async function clusterInfo({ extensions, "certificate-authority": caFile, ...cluster }: Cluster): Promise<object> {
  // An unreadable file is reported when the identity is loaded.
  const ca = caFile && (await readFile(caFile, "base64").catch(() => undefined));
  return {
    ...cluster,
    ...(ca && { "certificate-authority-data": ca }),
    config: extensions?.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension,
  };
}

function outputOf(plugin: ExecPlugin, { env, timeoutMs, log }: PluginSettings): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = spawn(plugin.command, plugin.args ?? [], { env, stdio: ["ignore", "pipe", "pipe"] });
    const timer = setTimeout(() => fail(`did not finish within ${inSeconds(timeoutMs)}`), timeoutMs);
    let output = "";
    let lastStderrLine = "";

    function fail(problem: string): void {
      clearTimeout(timer);
      child.kill("SIGKILL");
      // The plugin's own children may outlive it and hold the pipes open.
      child.stdout.destroy();
      child.stderr.destroy();
      reject(failure(plugin, problem));
    }

    child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
      output += chunk;
      if (output.length > maxOutputLength) fail("printed more than 1 MiB");
    });
    // A plugin may print sign-in instructions and then wait, so each line is logged as it arrives.
    createInterface(child.stderr).on("line", (line) => {
      if (!line.trim()) return;
      lastStderrLine = `: ${line}`;
      log.info(`credential plugin: ${oneLine(line)}`);
    });
    child.on("error", (error) => {
      fail(
        codeOf(error) === "ENOENT" ? `was not found. ${plugin.installHint ?? ""}` : `could not start: ${codeOf(error)}`,
      );
    });
    child.on("close", (code, signal) => {
      if (code !== 0) fail(`ended with ${signal ?? `exit code ${code}`}${lastStderrLine}`);
    });
    // Success cannot wait for "close": a browser or an agent that the plugin started may keep stderr open.
    child.on("exit", (code) => {
      if (code !== 0) return;
      finished(child.stdout, () => {
        clearTimeout(timer);
        (child.stderr as Socket).unref();
        resolve(output);
      });
    });
  });
}

function failure(plugin: ExecPlugin, problem: string): CredentialsError {
  return new CredentialsError(`the kubeconfig's credential plugin ${quote(plugin.command)} ${oneLine(problem)}`);
}

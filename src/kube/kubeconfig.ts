import { readFile } from "node:fs/promises";
import { dirname, resolve, sep } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import * as v from "valibot";
import { codeOf, UsageError } from "../util/errors.ts";

// KubeConfig's own loader is not used. It drops `tokenFile` and `as-groups`, refuses files that define the same name,
// and quotes the lines around a syntax error, tokens included.

const text = v.nullish(v.string());
/** kubectl checks only the entries that the context uses, so an unused one may lack any field. */
const textOrEmpty = v.nullish(v.string(), "");
/** kubectl reads YAML 1.1, in which `yes` and `off` are booleans. */
const oldBoolean = v.pipe(
  v.string(),
  v.regex(/^(y|yes|on|n|no|off)$/i),
  v.transform((word) => /^(y|on)/i.test(word)),
);
const flag = v.nullish(v.union([v.boolean(), oldBoolean]));
const texts = v.nullish(v.array(v.string()));

const clusterSchema = v.object({
  server: text,
  "certificate-authority": text,
  "certificate-authority-data": text,
  "insecure-skip-tls-verify": flag,
  "tls-server-name": text,
  "proxy-url": text,
  extensions: v.nullish(v.array(v.object({ name: text, extension: v.optional(v.unknown()) }))),
});

const pluginSchema = v.object({
  apiVersion: text,
  command: textOrEmpty,
  args: texts,
  env: v.nullish(v.array(v.object({ name: textOrEmpty, value: text }))),
  installHint: text,
  provideClusterInfo: flag,
});

const userSchema = v.object({
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  exec: v.nullish(pluginSchema),
  "auth-provider": v.nullish(v.object({ name: textOrEmpty, config: v.nullish(v.record(v.string(), v.unknown()), {}) })),
  as: text,
  "as-uid": text,
  "as-groups": texts,
  "as-user-extra": v.nullish(v.record(v.string(), v.array(v.string()))),
});

const contextSchema = v.object({ cluster: text, user: text, namespace: text });

const kubeconfigSchema = v.object({
  "current-context": text,
  clusters: v.nullish(v.array(v.object({ name: textOrEmpty, cluster: v.nullish(clusterSchema, {}) })), []),
  users: v.nullish(v.array(v.object({ name: textOrEmpty, user: v.nullish(userSchema, {}) })), []),
  contexts: v.nullish(v.array(v.object({ name: textOrEmpty, context: v.nullish(contextSchema, {}) })), []),
});

export type Kubeconfig = v.InferOutput<typeof kubeconfigSchema>;
export type Cluster = v.InferOutput<typeof clusterSchema>;
export type User = v.InferOutput<typeof userSchema>;
export type ExecPlugin = v.InferOutput<typeof pluginSchema>;

/** One kubeconfig with its paths made absolute, or `undefined` when there is no such file. */
export async function readKubeconfig(file: string): Promise<Kubeconfig | undefined> {
  let source: string;
  try {
    // This decodes UTF-8, or UTF-16 after a byte order mark, which is what `>` writes in Windows PowerShell.
    source = legacyHookDecode(await readFile(file));
  } catch (error) {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return undefined;
    throw new UsageError(`cannot read the kubeconfig ${file}: ${codeOf(error)}`);
  }
  const result = v.safeParse(kubeconfigSchema, (await parseYaml(source, file)) ?? {});
  if (!result.success) {
    const field = v.getDotPath(result.issues[0]) ?? "its top level";
    throw new UsageError(`the kubeconfig ${file} is malformed: ${field} is missing or of the wrong type`);
  }
  resolvePaths(result.output, dirname(file));
  return result.output;
}

async function parseYaml(source: string, file: string): Promise<unknown> {
  // A pod has no kubeconfig, so the YAML parser is loaded only when needed.
  const { default: yaml } = await import("yaml");
  try {
    // kubectl reads the first document and ignores the rest.
    const [document] = yaml.parseAllDocuments(source, { logLevel: "error", uniqueKeys: false, merge: true });
    if (document?.errors[0]) throw document.errors[0];
    return document?.toJS();
  } catch (error) {
    const line = error instanceof yaml.YAMLParseError ? error.linePos?.[0].line : undefined;
    throw new UsageError(`the kubeconfig ${file} is not valid YAML${line ? ` at line ${line}` : ""}`);
  }
}

function resolvePaths({ clusters, users }: Kubeconfig, folder: string): void {
  for (const { cluster } of clusters) {
    cluster["certificate-authority"] &&= resolve(folder, cluster["certificate-authority"]);
  }
  for (const { user } of users) {
    for (const field of ["tokenFile", "client-certificate", "client-key"] as const) {
      user[field] &&= resolve(folder, user[field]);
    }
    // A bare command is looked up on PATH.
    if (user.exec?.command.includes(sep)) user.exec.command = resolve(folder, user.exec.command);
  }
}

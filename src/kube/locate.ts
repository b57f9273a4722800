import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { isIPv6 } from "node:net";
import { delimiter, join } from "node:path";
import { quote, UsageError } from "../util/errors.ts";
import { type Cluster, type Kubeconfig, readKubeconfig, type User } from "./kubeconfig.ts";
import { chooseProxy } from "./proxy.ts";

export interface KubeconfigOptions {
  kubeconfig?: string;
  context?: string;
  env: NodeJS.ProcessEnv;
  /** Where a pod finds its token, CA and namespace. */
  serviceAccountDir?: string;
}

/** The cluster to talk to, and as whom. */
export interface Target {
  url: URL;
  proxy: URL | undefined;
  cluster: Cluster;
  user: User;
  namespace: string;
}

interface ResolvedContext {
  cluster: Cluster;
  user: User;
  namespace?: string | null;
}

/** Finds the cluster as kubectl does, but never falls back to localhost:8080. */
export async function locate(options: KubeconfigOptions): Promise<Target> {
  const pod = await inCluster(options);
  // Whoever passes --kubeconfig from a pod, such as a CI runner, does not mean the cluster that the pod runs in.
  const choice =
    chooseContext(await readKubeconfigs(options), options.context) ?? (options.kubeconfig ? undefined : pod);
  if (!choice) {
    throw new UsageError(
      "no cluster to talk to: no kubeconfig names a current context; use --kubeconfig, KUBECONFIG or --context",
    );
  }
  const { cluster } = choice;
  const url = serverUrl(cluster);
  const user = url.protocol === "https:" ? choice.user : withoutCredentials(choice.user);
  if (url.protocol === "https:") rejectAmbiguousTrust(cluster);
  return {
    url,
    proxy: chooseProxy(url, cluster["proxy-url"], options.env),
    cluster,
    user,
    namespace: choice.namespace || pod?.namespace || "default",
  };
}

/** As in kubectl, a bare `host:port` means http://. */
function serverUrl({ server }: Cluster): URL {
  const text = server ?? "";
  const url = URL.parse(/^[^/@]+$/.test(text) ? `http://${text}` : text);
  if (url?.protocol === "https:" || url?.protocol === "http:") return url;
  throw new UsageError("the cluster's server must be a URL that starts with https:// or http://");
}

/** Of two settings that disagree, the one that wins could send the credentials to a server that is not trusted. */
function rejectAmbiguousTrust(cluster: Cluster): void {
  const fields = ["certificate-authority", "certificate-authority-data", "insecure-skip-tls-verify"] as const;
  const [first, second] = fields.filter((field) => cluster[field]);
  if (second) throw new UsageError(`the kubeconfig sets both ${first} and ${second}; remove one`);
}

async function readKubeconfigs({ kubeconfig, env }: KubeconfigOptions): Promise<Kubeconfig[]> {
  if (kubeconfig) {
    const config = await readKubeconfig(kubeconfig);
    if (!config) throw new UsageError(`--kubeconfig: there is no file ${kubeconfig}`);
    return [config];
  }
  const home = env.HOME || env.USERPROFILE;
  const files = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : [home && join(home, ".kube", "config")];
  const configs = await Promise.all(files.flatMap((file) => (file ? [readKubeconfig(file)] : [])));
  return configs.filter((config) => config !== undefined);
}

/** The first entry of a name wins, within a file and across files. */
function chooseContext(configs: Kubeconfig[], wanted: string | undefined): ResolvedContext | undefined {
  const name = wanted || configs.map((config) => config["current-context"]).find(Boolean);
  if (!name) return undefined;

  const context = configs.flatMap((config) => config.contexts).find((entry) => entry.name === name)?.context;
  if (!context) {
    throw new UsageError(`${wanted ? "--context" : "current-context"}: the kubeconfig has no context ${quote(name)}`);
  }
  const missing = (kind: string, entry: string): UsageError =>
    new UsageError(`the context ${quote(name)} names the ${kind} ${quote(entry)}, which the kubeconfig lacks`);

  const cluster = configs.flatMap((config) => config.clusters).find((entry) => entry.name === context.cluster)?.cluster;
  if (!cluster) throw missing("cluster", context.cluster ?? "");
  const user = configs.flatMap((config) => config.users).find((entry) => entry.name === context.user)?.user;
  // An http:// server is sent no credentials, so its user does not matter.
  if (!user && context.user && serverUrl(cluster).protocol === "https:") throw missing("user", context.user);
  return { cluster, user: user ?? {}, namespace: context.namespace };
}

async function inCluster({
  env,
  serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount",
}: KubeconfigOptions): Promise<ResolvedContext | undefined> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  if (!host || !port) return undefined;
  const namespace = env.POD_NAMESPACE || (await readFile(join(serviceAccountDir, "namespace"), "utf8").catch(() => ""));
  const caFile = join(serviceAccountDir, "ca.crt");
  return {
    cluster: {
      server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
      // Like client-go, fall back to the system's roots in a pod that was given no CA.
      "certificate-authority": existsSync(caFile) ? caFile : undefined,
    },
    user: { tokenFile: join(serviceAccountDir, "token") },
    namespace: namespace.trim(),
  };
}

/** Like kubectl, never send the user's credentials in the clear. */
function withoutCredentials(user: User): User {
  return {
    as: user.as,
    "as-uid": user["as-uid"],
    "as-groups": user["as-groups"],
    "as-user-extra": user["as-user-extra"],
  };
}

import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { OutgoingHttpHeaders } from "node:http";
import type { Agent, RequestOptions } from "node:https";
import { unescape } from "node:querystring";
// The package's index would load its whole generated client, which takes half a second.
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { codeOf, quote, UsageError } from "../util/errors.ts";
import { CredentialsError } from "./errors.ts";
import type { PluginCredential } from "./exec-plugin.ts";
import type { User } from "./kubeconfig.ts";
import type { Target } from "./locate.ts";
import { hostOf } from "./proxy.ts";
import { proxyTls, serverTls } from "./tls.ts";

/** The connection pool and the headers that authenticate a request. */
export interface Identity {
  agent: Agent;
  /** The server's host, spelt as this agent needs it. */
  host: string;
  headers: OutgoingHttpHeaders;
  /** Equal for identities whose connections are interchangeable. */
  tlsFingerprint: string;
}

/** Closes idle connections before a NAT forgets them, and bounds the wait for a proxy's tunnel. */
const idleMs = 5_000;

/** Reads the target's token and certificates as they are now. */
export async function loadIdentity(
  target: Target,
  issued: PluginCredential | undefined,
  env: NodeJS.ProcessEnv,
): Promise<Identity> {
  const { url, proxy } = target;
  const viaSocks = proxy?.protocol === "socks5h:";
  // The SOCKS agent would apply the timeout to a quiet watch as well.
  const options: RequestOptions = { timeout: viaSocks ? undefined : idleMs };
  try {
    await (await toKubeConfig(target, issued)).applyToHTTPSOptions(options);
  } catch (error) {
    throw explain(error, target.user);
  }

  const agent = options.agent as Agent & { keepAlive: boolean; proxyRequestOptions?: RequestOptions };
  agent.keepAlive = true;
  Object.assign(agent.options, await serverTls(target, options, env));
  if (proxy?.protocol === "https:") agent.proxyRequestOptions = await proxyTls(target, options, env);

  const headers = { ...(options.headers as OutgoingHttpHeaders), ...impersonation(target.user) };
  const login = options.auth ?? (url.username && unescape(`${url.username}:${url.password}`));
  if (login) headers.Authorization ??= `Basic ${base64(login)}`;
  if (/[^\x20-\x7e]/.test(String(headers.Authorization))) {
    throw new UsageError("the token holds a line break or another character that HTTP does not allow");
  }
  const material = JSON.stringify([options.ca, options.cert, options.key]);
  // The HTTP proxy agent copies the host into CONNECT, where an IPv6 address needs its brackets.
  const host = proxy && !viaSocks ? url.hostname : hostOf(url);
  return { agent, host, headers, tlsFingerprint: createHash("sha256").update(material).digest("hex") };
}

async function toKubeConfig({ url, proxy, cluster, user }: Target, issued?: PluginCredential): Promise<KubeConfig> {
  const token = issued?.token || (await tokenOf(user));
  const certData = base64(issued?.clientCertificateData) ?? user["client-certificate-data"] ?? undefined;
  // kubectl ignores a key that has no certificate.
  const keys = certData || user["client-certificate"] ? user : {};
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      name: "cluster",
      server: url.origin,
      caFile: cluster["certificate-authority"] ?? undefined,
      caData: cluster["certificate-authority-data"] ?? undefined,
      tlsServerName: cluster["tls-server-name"] ?? undefined,
      // KubeConfig takes http://, as `kubectl proxy` serves it, only together with this flag.
      skipTLSVerify: cluster["insecure-skip-tls-verify"] === true || url.protocol === "http:",
      proxyUrl: proxy?.href,
    },
    {
      name: "user",
      token: token?.trim(),
      username: user.username ?? undefined,
      password: user.password ?? "",
      certFile: user["client-certificate"] ?? undefined,
      keyFile: keys["client-key"] ?? undefined,
      certData,
      keyData: base64(issued?.clientKeyData) ?? keys["client-key-data"] ?? undefined,
      authProvider: issued ? undefined : user["auth-provider"],
    },
  );
  return config;
}

/** As in kubectl, the file wins, and `token` stands in for a file that is empty or cannot be read. */
async function tokenOf({ token, tokenFile }: User): Promise<string | undefined> {
  if (!tokenFile) return token ?? undefined;
  const reading = readFile(tokenFile, "utf8");
  const found = (await (token ? reading.catch(() => "") : reading)).trim() || token;
  if (!found) throw new UsageError(`the token file ${tokenFile} is empty`);
  return found;
}

function base64(text: string | null | undefined): string | undefined {
  return text ? Buffer.from(text).toString("base64") : undefined;
}

/** KubeConfig supports only `as`. Dropping the groups, UID or extras would impersonate a different identity. */
function impersonation(user: User): OutgoingHttpHeaders {
  const extras = Object.entries(user["as-user-extra"] ?? {});
  // The API server answers such a request with a bare 500, which would not name the cause.
  if (!user.as && (user["as-uid"] || user["as-groups"]?.length || extras.length > 0)) {
    throw new UsageError(
      "the kubeconfig sets as-uid, as-groups or as-user-extra, but not as; name the user to impersonate",
    );
  }
  // Node writes a header as Latin-1, and the API server reads it as UTF-8.
  const utf8 = (value: string): string => Buffer.from(value).toString("latin1");
  return {
    ...(user.as && { "Impersonate-User": utf8(user.as) }),
    ...(user["as-uid"] && { "Impersonate-Uid": utf8(user["as-uid"]) }),
    ...(user["as-groups"] && { "Impersonate-Group": user["as-groups"].map(utf8) }),
    ...Object.fromEntries(
      extras.map(([name, values]) => [`Impersonate-Extra-${encodeURIComponent(name)}`, values.map(utf8)]),
    ),
  };
}

function explain(error: unknown, user: User): unknown {
  const { path } = error as NodeJS.ErrnoException;
  if (path) return new UsageError(`cannot read the credentials in ${path}: ${codeOf(error)}`);
  const provider = user["auth-provider"]?.name;
  // A provider's own message may quote the token that it could not parse.
  return provider ? new CredentialsError(`the kubeconfig's auth-provider ${quote(provider)} gave no token`) : error;
}

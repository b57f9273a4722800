import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { OutgoingHttpHeaders } from "node:http";
import type { Agent, RequestOptions } from "node:https";
import { checkServerIdentity, createSecureContext } from "node:tls";
// The package's index would load its whole generated client, which takes half a second.
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { codeOf, quote, UsageError } from "../util/errors.ts";
import { CredentialsError } from "./errors.ts";
import type { PluginCredential } from "./exec-plugin.ts";
import type { User } from "./kubeconfig.ts";
import type { Target } from "./locate.ts";
import { hostOf } from "./proxy.ts";

/** The connection pool and the headers that authenticate a request. */
export interface Identity {
  agent: Agent;
  headers: OutgoingHttpHeaders;
  /** Equal for identities whose connections are interchangeable. */
  tlsFingerprint: string;
}

/** Closes idle connections before a NAT forgets them, and bounds the wait for a proxy's tunnel. */
const idleMs = 5_000;

/** Reads the target's token and certificates as they are now. */
export async function loadIdentity(target: Target, issued: PluginCredential | undefined): Promise<Identity> {
  const viaSocks = target.proxy?.protocol === "socks5h:";
  // The SOCKS agent would apply the timeout to a quiet watch as well.
  const options: RequestOptions = { timeout: viaSocks ? undefined : idleMs };
  try {
    await (await toKubeConfig(target, issued)).applyToHTTPSOptions(options);
  } catch (error) {
    throw explain(error, target.user);
  }

  const agent = options.agent as Agent & { keepAlive: boolean };
  agent.keepAlive = true;
  agent.options.secureContext = secureContext(options);
  if (viaSocks) {
    // That agent forgets the host when it is an IP address, and would check the certificate against "localhost".
    const name = options.servername ?? hostOf(target.url);
    agent.options.checkServerIdentity = (_, certificate) => checkServerIdentity(name, certificate);
  }

  const headers = { ...(options.headers as OutgoingHttpHeaders), ...impersonation(target.user) };
  if (options.auth) headers.Authorization ??= `Basic ${Buffer.from(options.auth).toString("base64")}`;
  if (/[^\x20-\x7e]/.test(String(headers.Authorization))) {
    throw new UsageError("the token holds a line break or another character that HTTP does not allow");
  }
  const material = JSON.stringify([options.ca, options.cert, options.key]);
  return { agent, headers, tlsFingerprint: createHash("sha256").update(material).digest("hex") };
}

async function toKubeConfig({ url, proxy, cluster, user }: Target, issued?: PluginCredential): Promise<KubeConfig> {
  const token = issued?.token || (user.tokenFile ? await readFile(user.tokenFile, "utf8") : user.token);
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
      keyFile: user["client-key"] ?? undefined,
      certData: base64(issued?.clientCertificateData) ?? user["client-certificate-data"] ?? undefined,
      keyData: base64(issued?.clientKeyData) ?? user["client-key-data"] ?? undefined,
      authProvider: user["auth-provider"],
    },
  );
  if (user.tokenFile && !token?.trim()) throw new UsageError(`the token file ${user.tokenFile} is empty`);
  return config;
}

function base64(pem: string | null | undefined): string | undefined {
  return pem ? Buffer.from(pem).toString("base64") : undefined;
}

/** Built once, so that a bad key is one clear error and each connection skips parsing it. */
function secureContext({ ca, cert, key }: RequestOptions): ReturnType<typeof createSecureContext> {
  if (Boolean(cert) !== Boolean(key)) throw new UsageError("a client certificate and its key must be given together");
  try {
    return createSecureContext({ ca, cert, key });
  } catch (error) {
    throw new UsageError(`the client certificate or its key is unusable: ${codeOf(error)}`);
  }
}

/** KubeConfig supports only `as`. Dropping the groups, UID or extras would impersonate a different identity. */
function impersonation(user: User): OutgoingHttpHeaders {
  const extras = Object.entries(user["as-user-extra"] ?? {});
  return {
    ...(user.as && { "Impersonate-User": user.as }),
    ...(user["as-uid"] && { "Impersonate-Uid": user["as-uid"] }),
    ...(user["as-groups"] && { "Impersonate-Group": user["as-groups"] }),
    ...Object.fromEntries(extras.map(([name, values]) => [`Impersonate-Extra-${encodeURIComponent(name)}`, values])),
  };
}

function explain(error: unknown, user: User): unknown {
  const { path } = error as NodeJS.ErrnoException;
  if (path) return new UsageError(`cannot read the credentials in ${path}: ${codeOf(error)}`);
  const provider = user["auth-provider"]?.name;
  // A provider's own message may quote the token that it could not parse.
  return provider ? new CredentialsError(`the kubeconfig's auth-provider ${quote(provider)} gave no token`) : error;
}

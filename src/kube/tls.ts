import { X509Certificate } from "node:crypto";
import type { AgentOptions, RequestOptions } from "node:https";
import { isIP } from "node:net";
import type { SecureContext } from "node:tls";
import { codeOf, quote, UsageError } from "../util/errors.ts";
import { certificatesIn, secureContextFor, systemRoots } from "../util/trust.ts";
import type { Target } from "./locate.ts";
import { hostOf } from "./proxy.ts";

/** The CA, client certificate and key that the kubeconfig names. */
type Material = Pick<RequestOptions, "ca" | "cert" | "key">;

/** TLS options that accept the same API servers as kubectl does. */
export async function serverTls(target: Target, material: Material, env: NodeJS.ProcessEnv): Promise<AgentOptions> {
  const { url, cluster } = target;
  if (url.protocol === "http:") return {};
  const name = (cluster["tls-server-name"] || hostOf(url)).replace(/\.$/, "");
  const ca = cluster["insecure-skip-tls-verify"] ? [] : (clusterRoots(material) ?? (await systemRoots(env)));
  return {
    secureContext: withClientCertificate(ca, material),
    // SNI cannot carry an IP address.
    servername: isIP(name) ? "" : name,
    // The name that Node passes is not used: the SOCKS agent passes "localhost" for an IP address.
    checkServerIdentity: (_, { raw }) => checkName(name, new X509Certificate(raw)),
  };
}

/** TLS options for an https:// proxy. kubectl verifies it with the cluster's settings; the system's roots count too. */
export async function proxyTls({ cluster }: Target, material: Material, env: NodeJS.ProcessEnv): Promise<AgentOptions> {
  if (cluster["insecure-skip-tls-verify"]) return { rejectUnauthorized: false };
  return { secureContext: secureContextFor({ ca: [...(clusterRoots(material) ?? []), ...(await systemRoots(env))] }) };
}

/** As in kubectl, an empty CA counts as none. */
function clusterRoots({ ca }: Material): string[] | undefined {
  if (!ca?.length) return undefined;
  const roots = certificatesIn(ca.toString());
  if (roots.length === 0) throw new UsageError("the cluster's certificate authority holds no PEM certificate");
  return roots;
}

/** The context is built once, so that a bad key is one clear error and no connection parses the key again. */
function withClientCertificate(ca: string[], { cert, key }: Material): SecureContext {
  if (cert && !key) throw new UsageError("a client certificate and its key must be given together");
  try {
    return secureContextFor({ ca, cert, key });
  } catch (error) {
    throw new UsageError(`the client certificate or its key is unusable: ${codeOf(error)}`);
  }
}

/** Unlike Node, Go ignores the Common Name, and takes `*.internal` as a wildcard but not `a*.k8s.example`. */
function checkName(name: string, certificate: X509Certificate): Error | undefined {
  const lists = (entry: string): boolean => !!certificate.checkHost(entry, { subject: "never", wildcards: false });
  if (isIP(name) ? certificate.checkIP(name) : lists(name) || lists(name.replace(/^[^.]+/, "*"))) return undefined;
  const names = certificate.subjectAltName ?? "no subject alternative name";
  const error = new Error(`the server's certificate is not valid for ${quote(name)}: it lists ${names}`);
  return Object.assign(error, { code: "ERR_TLS_CERT_ALTNAME_INVALID" });
}

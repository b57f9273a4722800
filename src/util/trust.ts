import { readdir, readFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import tls, { type SecureContext, type SecureContextOptions } from "node:tls";

// Node trusts only its built-in roots. This module adds the roots that a Go program such as kubectl would trust.

/** Where Linux distributions keep their roots. macOS has the last file too. */
const systemFiles = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/pki/tls/cacert.pem",
  "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
  "/etc/ssl/cert.pem",
];
const systemFolders = ["/etc/ssl/certs", "/etc/pki/tls/certs"];

const cache = new Map<string, Promise<string[]>>();

/** Splits a PEM bundle. Given the whole bundle, OpenSSL would stop at the first certificate that it cannot parse. */
export function certificatesIn(pem: string): string[] {
  return pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
}

/** As in Go, every certificate in `ca` is a trust anchor. By default OpenSSL accepts only a self-signed one. */
export function secureContextFor(options: Pick<SecureContextOptions, "ca" | "cert" | "key">): SecureContext {
  return tls.createSecureContext({ ...options, allowPartialTrustChain: true });
}

/** The system's roots and Node's, read once. As in Go, the two `SSL_CERT_` variables replace the default paths. */
export function systemRoots({
  SSL_CERT_FILE,
  SSL_CERT_DIR,
  NODE_EXTRA_CA_CERTS,
}: NodeJS.ProcessEnv): Promise<string[]> {
  const files = [...(SSL_CERT_FILE ? [SSL_CERT_FILE] : systemFiles), NODE_EXTRA_CA_CERTS ?? ""];
  const folders = SSL_CERT_DIR ? SSL_CERT_DIR.split(delimiter) : systemFolders;
  const key = JSON.stringify([files, folders]);
  if (!cache.has(key)) cache.set(key, readRoots(files, folders));
  return cache.get(key)!;
}

/** Paths that cannot be read are skipped, since most of the system's paths belong to other distributions. */
async function readRoots(files: string[], folders: string[]): Promise<string[]> {
  const paths = [...files];
  for (const folder of folders) {
    for (const name of await readdir(folder).catch(() => [])) paths.push(join(folder, name));
  }
  const bundles = await Promise.all(paths.map((path) => readFile(path, "utf8").catch(() => "")));
  // From Node 22.15, `getCACertificates` includes what `--use-system-ca` adds, such as the macOS keychain.
  const nodeRoots = (tls as { getCACertificates?: () => string[] }).getCACertificates?.() ?? tls.rootCertificates;
  // The stores overlap and wrap their lines differently. Parsing is the slow part, so each root is kept once.
  const roots = [...bundles, ...nodeRoots].flatMap(certificatesIn);
  return [...new Map(roots.map((pem) => [pem.replace(/\s/g, ""), pem])).values()];
}

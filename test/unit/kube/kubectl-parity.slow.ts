import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { delimiter, dirname, join } from "node:path";
import { pipeline } from "node:stream";
import { promisify } from "node:util";
import { describe, expect, inject, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { connect } from "../../../src/kube/connect.ts";
import { createLogger } from "../../../src/util/logger.ts";
import { authority, leaf } from "../../support/certificates.ts";
import { scratchDirectory } from "../../support/control-plane/scratch.ts";

// Each row runs the real kubectl and Restamp's client on one kubeconfig, against a server on loopback.

const root = await authority("root");
const middle = await authority("intermediate", { issuer: root });
const stranger = await authority("stranger");
const expired = await authority("expired", { issuer: root, expired: true });
const serving = (names, terms = {}) => leaf("localhost", names, { issuer: root, ...terms });
const direct = await serving(["127.0.0.1", "::1", "api.example"]);
const viaMiddle = await serving(["127.0.0.1"], { issuer: middle });
const client = await leaf("ada", [], { issuer: middle, usage: "clientAuth" });
const selfSigned = await serving(["127.0.0.1"], { issuer: undefined });

const base64 = (text) => Buffer.from(text).toString("base64");
const chain = (pair, ...rest) => ({ ...pair, cert: [pair, ...rest].map(({ cert }) => cert).join("") });
const trusting = (...pems) => ({ "certificate-authority-data": base64(pems.join("")) });
const corrupt = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
const named = (name) => ({ ...trusting(root.cert), "tls-server-name": name });
const ownCertificate = { "client-certificate-data": base64(client.cert), "client-key-data": base64(client.key) };
const apiVersion = "client.authentication.k8s.io/v1";
const plugin = (status, changes = {}) => ({
  apiVersion,
  interactiveMode: "Never",
  command: "/bin/sh",
  args: ["-c", 'printf %s "$0"', JSON.stringify({ apiVersion, kind: "ExecCredential", status })],
  ...changes,
});
const oidcToken = `e30.${Buffer.from('{"exp":9999999999}').toString("base64url")}.c2ln`;
const oidc = { "idp-issuer-url": "https://127.0.0.1:1", "client-id": "restamp", "id-token": oidcToken };

const connects = {
  "a root CA": {},
  "a root CA, and a server that sends its intermediate": { server: chain(viaMiddle, middle) },
  "an intermediate CA alone": { server: viaMiddle, cluster: trusting(middle.cert) },
  "an intermediate CA, and a server that sends the whole chain": {
    server: chain(viaMiddle, middle, root),
    cluster: trusting(middle.cert),
  },
  "the server's own certificate as the CA": { cluster: trusting(direct.cert) },
  "a self-signed certificate that is no CA": { server: selfSigned, cluster: trusting(selfSigned.cert) },
  "a CA bundle with comments and CRLF": {
    cluster: trusting(`# ours\n${stranger.cert}\n${root.cert}`.replaceAll("\n", "\r\n")),
  },
  "a CA bundle that starts with a corrupt certificate": { cluster: trusting(corrupt, root.cert) },
  "a root in SSL_CERT_FILE": { cluster: {}, files: { ca: root.cert }, env: { SSL_CERT_FILE: ["ca"] } },
  "an intermediate in the second folder of SSL_CERT_DIR": {
    server: viaMiddle,
    cluster: {},
    files: { "certs/README": "text", "certs/nested/file": "", "certs/any-name": middle.cert },
    env: { SSL_CERT_DIR: ["absent", "certs"] },
  },
  "an empty CA file, and a root in SSL_CERT_FILE": {
    cluster: { "certificate-authority": "empty" },
    files: { empty: "", ca: root.cert },
    env: { SSL_CERT_FILE: ["ca"] },
  },
  "insecure-skip-tls-verify": { cluster: { "insecure-skip-tls-verify": true } },
  "tls-server-name in capitals, with a final dot": { cluster: named("API.example.") },
  "an IP address as tls-server-name": { server: await serving(["192.0.2.1"]), cluster: named("192.0.2.1") },
  "a wildcard": { server: await serving(["*.k8s.example"]), cluster: named("api.k8s.example") },
  "a wildcard over one label": { server: await serving(["*.internal"]), cluster: named("api.internal") },

  "a server under a path": { url: "https://127.0.0.1:PORT/clusters/one/" },
  "an http:// server": { server: "http", url: "http://127.0.0.1:PORT" },
  "a server with no scheme": { server: "http", url: "127.0.0.1:PORT", cluster: {} },
  "an http:// server, and a user that the kubeconfig lacks": {
    server: "http",
    url: "http://127.0.0.1:PORT",
    edit: (config) => stringify({ ...config, users: [] }),
  },
  "a password in the server's URL": { url: "https://me:p%40ss@127.0.0.1:PORT", user: ownCertificate },
  "a password in an http:// server's URL": { server: "http", url: "http://me:secret@127.0.0.1:PORT" },
  "an HTTP proxy": { proxy: "http" },
  "an HTTP proxy to an IPv6 address": { proxy: "http", url: "https://[::1]:PORT" },
  "an HTTPS proxy that the cluster's CA certifies": { proxy: direct },
  "an HTTPS proxy, and a root in SSL_CERT_FILE": {
    proxy: direct,
    cluster: {},
    files: { ca: root.cert },
    env: { SSL_CERT_FILE: ["ca"] },
  },
  "an HTTPS proxy, and insecure-skip-tls-verify": { proxy: selfSigned, cluster: { "insecure-skip-tls-verify": true } },

  "a client certificate": { user: ownCertificate },
  "a client certificate, its chain and its key in one file": {
    user: { "client-certificate": "all.pem", "client-key": "all.pem" },
    files: { "all.pem": client.key + "\n" + client.cert + middle.cert },
  },
  "a token, and a key that no certificate goes with": { user: { token: "t", "client-key": "absent" } },
  "a token file, which wins over a token": { user: { token: "old", tokenFile: "token" }, files: { token: "new\n" } },
  "a token, and a token file that is absent": { user: { token: "t", tokenFile: "absent" } },
  "a user name and password": { user: { username: "ada", password: "pä:ss" } },
  "an OIDC token that has not expired": { user: { "auth-provider": { name: "oidc", config: oidc } } },
  "a plugin's token": { user: { exec: plugin({ token: "issued" }) } },
  "a plugin's certificate": {
    user: { exec: plugin({ clientCertificateData: client.cert, clientKeyData: client.key }) },
  },
  "a token, which wins over a plugin": { user: { token: "own", exec: plugin({ token: "issued" }) } },
  "a certificate, which wins over a plugin": { user: { ...ownCertificate, exec: plugin({ token: "issued" }) } },
  "impersonation of names that are not ASCII": {
    user: { token: "t", as: "José", "as-uid": "7", "as-groups": ["運用", "dev"], "as-user-extra": { team: ["é"] } },
  },

  "a kubeconfig in UTF-16, as PowerShell saves it": {
    edit: (config) => Buffer.from(`\ufeff${stringify(config).replaceAll("\n", "\r\n")}`, "utf16le"),
  },
  "a kubeconfig in JSON with tabs": { edit: (config) => JSON.stringify(config, null, "\t") },
  "a kubeconfig with a second YAML document": { edit: (config) => `---\n${stringify(config)}---\nclusters: []\n` },
  "`yes` for true": { cluster: { "insecure-skip-tls-verify": "yes" } },
  "unfinished entries that the context does not use": {
    edit: (config) => stringify({ ...config, users: [...config.users, { user: { exec: {}, "auth-provider": {} } }] }),
  },
};

/** Each row has the words that Restamp's error must hold. */
const refuses = {
  "another CA": { cluster: trusting(stranger.cert), error: "certificate" },
  "a private CA that is given nowhere": { cluster: {}, error: "certificate" },
  "a root in SSL_CERT_FILE, when the cluster names another CA": {
    cluster: trusting(stranger.cert),
    files: { ca: root.cert },
    env: { SSL_CERT_FILE: ["ca"] },
    error: "certificate",
  },
  "a server that leaves out its intermediate": { server: viaMiddle, error: "certificate" },
  "a server that the intermediate's root certifies": {
    server: chain(direct, root),
    cluster: trusting(middle.cert),
    error: "certificate",
  },
  "an expired server": { server: await serving(["127.0.0.1"], { expired: true }), error: "expired" },
  "an expired intermediate as the CA": {
    server: await serving(["127.0.0.1"], { issuer: expired }),
    cluster: trusting(expired.cert),
    error: "expired",
  },
  "a server certified by a certificate that is no CA": {
    server: await serving(["127.0.0.1"], { issuer: client }),
    cluster: trusting(client.cert),
    error: "cannot reach",
  },
  "a client's certificate on the server": {
    server: await serving(["127.0.0.1"], { usage: "clientAuth" }),
    error: "purpose",
  },
  "a SHA-1 signature": { server: await serving(["127.0.0.1"], { algorithm: "sha1" }), error: "too weak" },
  "a certificate for another address": { server: await serving(["192.0.2.1"]), error: 'not valid for "127.0.0.1"' },
  "a certificate for another name": { cluster: named("other.example"), error: 'not valid for "other.example"' },
  "a name that is only the Common Name": {
    server: await serving([]),
    cluster: named("localhost"),
    error: "not valid for",
  },
  "a wildcard within a label": {
    server: await serving(["a*.k8s.example"]),
    cluster: named("api.k8s.example"),
    error: "not valid for",
  },
  "a wildcard for two labels": {
    server: await serving(["*.k8s.example"]),
    cluster: named("a.b.k8s.example"),
    error: "not valid for",
  },
  "a CA that holds no certificate": { cluster: trusting("text"), error: "holds no PEM certificate" },
  "a CA file that is absent": { cluster: { "certificate-authority": "absent" }, error: "ENOENT" },
  "a CA together with insecure-skip-tls-verify": {
    cluster: { ...trusting(stranger.cert), "insecure-skip-tls-verify": true },
    error: "both certificate-authority-data and insecure-skip-tls-verify",
  },
  "a CA both as a file and inline": {
    cluster: { ...trusting(stranger.cert), "certificate-authority": "ca" },
    files: { ca: root.cert },
    error: "both certificate-authority and certificate-authority-data",
  },
  "an HTTPS proxy that nobody certifies": { proxy: selfSigned, error: "certificate" },
  "a wrong certificate behind a proxy": { proxy: "http", server: await serving(["192.0.2.1"]), error: "not valid for" },
  "a client certificate with another's key": {
    user: { ...ownCertificate, "client-key-data": base64(direct.key) },
    error: "is unusable",
  },
  "a UID to impersonate, and no user": { user: { token: "t", "as-uid": "7" }, error: "but not as" },
  "groups to impersonate, and no user": { user: { token: "t", "as-groups": ["ops"] }, error: "but not as" },
  "a plugin that fails": { user: { exec: plugin({}, { args: ["-c", "exit 3"] }) }, error: "exit code 3" },
  "a plugin with no command": { user: { exec: plugin({}, { command: undefined }) }, error: "no command" },
};

/** These leave no doubt about which server is trusted, so Restamp accepts them on purpose. */
const onlyRestampConnects = {
  "a root in NODE_EXTRA_CA_CERTS": { cluster: {}, files: { ca: root.cert }, env: { NODE_EXTRA_CA_CERTS: ["ca"] } },
  "a CA saved with a byte order mark": { cluster: trusting(`\ufeff${root.cert}`) },
  "a token that ends in a line break": { user: { token: "t\n" } },
  "a plugin with no interactiveMode": { user: { exec: plugin({ token: "t" }, { interactiveMode: undefined }) } },
  "a token together with a password": { user: { token: "t", username: "ada", password: "p" } },
  "a plugin together with an auth-provider": {
    user: { exec: plugin({ token: "t" }), "auth-provider": { name: "oidc", config: oidc } },
  },
  "a client certificate both as a file and inline": {
    user: {
      token: "t",
      ...ownCertificate,
      "client-certificate": "crt",
      "client-certificate-data": base64(direct.cert),
    },
    files: { crt: client.cert },
    seen: { certificate: "ada" },
  },
  "two users of one name": {
    edit: (config) => stringify({ ...config, users: [...config.users, { name: "it", user: { token: "second" } }] }),
  },
};

describe("kubectl and Restamp both connect, as the same user, with", () => {
  test.for(Object.entries(connects))("%s", async ([, row]) => {
    const { kubectl, restamp } = await runBoth(row);

    expect(kubectl).toEqual({ seen: [expect.anything()] });
    expect(restamp).toEqual(kubectl);
  });
});

describe("kubectl and Restamp both refuse, and send nothing, with", () => {
  test.for(Object.entries(refuses))("%s", async ([, row]) => {
    const { kubectl, restamp } = await runBoth(row);

    expect(kubectl).toEqual({ seen: [], error: expect.any(String) });
    expect(restamp).toEqual({ seen: [], error: expect.stringContaining(row.error) });
  });
});

describe("Restamp connects although kubectl refuses, with", () => {
  test.for(Object.entries(onlyRestampConnects))("%s", async ([, row]) => {
    const { kubectl, restamp } = await runBoth(row);

    expect(kubectl).toEqual({ seen: [], error: expect.any(String) });
    expect(restamp).toEqual({ seen: [{ authorization: "Bearer t", prefix: "", ...(row as any).seen }] });
  });
});

// kubectl reads a service account only from its fixed path, so these have no kubectl beside them.
describe("a pod connects", () => {
  test.for([
    ["when ca.crt is an intermediate", { "ca.crt": middle.cert }],
    ["by the system's roots when it has no ca.crt", { roots: middle.cert }],
  ])("%s", async ([, files]) => {
    const folder = folderWith({ token: "t", ...files });
    const { port, takeSeen } = await startServer(viaMiddle);
    const env = { KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: port };

    await runRestamp({ serviceAccountDir: folder, env: { ...env, SSL_CERT_FILE: join(folder, "roots") } });
    expect(takeSeen()).toMatchObject([{ authorization: "Bearer t" }]);
  });
});

async function runBoth(row: any) {
  const { server = direct, url = "https://127.0.0.1:PORT", cluster = trusting(root.cert), user = { token: "t" } } = row;
  const { port, takeSeen } = await startServer(server);
  const proxy = row.proxy && { "proxy-url": await startProxy(row.proxy, port) };
  const config = {
    "current-context": "it",
    clusters: [{ name: "it", cluster: { server: url.replace("PORT", port), ...cluster, ...proxy } }],
    users: [{ name: "it", user }],
    contexts: [{ name: "it", context: { cluster: "it", user: "it" } }],
  };
  const folder = folderWith({ ...row.files, kubeconfig: (row.edit ?? stringify)(config) });
  const env = { HOME: folder, KUBECONFIG: join(folder, "kubeconfig") };
  for (const [name, paths] of Object.entries<string[]>(row.env ?? {})) {
    env[name] = paths.map((path) => join(folder, path)).join(delimiter);
  }

  const outcomeOf = async (run: Promise<unknown>) => {
    const error = await run.then(
      () => undefined,
      ({ message }) => message,
    );
    return { error, seen: takeSeen() };
  };
  const kubectl = await outcomeOf(promisify(execFile)(inject("binaries").kubectl, ["version"], { env }));
  return { kubectl, restamp: await outcomeOf(runRestamp({ env })) };
}

/** A read and a write, since Node encodes headers in two ways. */
async function runRestamp(options) {
  const log = createLogger("fatal", "text", process.stderr);
  const api = await connect({ userAgent: "restamp/test", log, timings: { retries: 0 }, ...options });
  try {
    await api.resources("v1");
    await api.create({ apiVersion: "v1", plural: "events" }, "shop", {});
  } finally {
    api.close();
  }
}

/** Accepts everyone, and records who it was and under which path prefix they came. */
async function startServer(pair) {
  const seen = new Set<string>();
  const handle = ({ url, headers, socket }, response) => {
    const identity = Object.entries(headers).filter(([name]) => /^(authorization|impersonate-)/.test(name));
    const certificate = socket.getPeerCertificate?.().subject?.CN;
    const prefix = url.replace(/\/(version|api)\b.*/, "");
    seen.add(JSON.stringify({ ...Object.fromEntries(identity.sort()), certificate, prefix }));
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ kind: "APIResourceList", gitVersion: "v1.34.0" }));
  };
  const tls = { ...pair, requestCert: true, rejectUnauthorized: false, ciphers: "DEFAULT:@SECLEVEL=0" };
  const port = await listen(pair === "http" ? http.createServer(handle) : https.createServer(tls, handle));
  const takeSeen = () => [...seen].map((each) => (seen.delete(each), JSON.parse(each)));
  return { port, takeSeen };
}

/** Tunnels every well-formed CONNECT to the row's server. */
async function startProxy(pair, port) {
  const server = pair === "http" ? http.createServer() : https.createServer(pair);
  server.on("connect", ({ url }, socket) => {
    if (!URL.canParse(`https://${url}`)) return void socket.end("HTTP/1.1 400 Bad Request\r\n\r\n");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(socket, net.connect(Number(port), "127.0.0.1"), socket, () => {});
  });
  return `${pair === "http" ? "http" : "https"}://127.0.0.1:${await listen(server)}`;
}

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return String(server.address().port);
}

function folderWith(files: Record<string, string | Buffer>) {
  const scratch = scratchDirectory("restamp-parity-");
  onTestFinished(() => scratch.remove());
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(scratch.path, name)), { recursive: true });
    writeFileSync(join(scratch.path, name), content);
  }
  return scratch.path;
}

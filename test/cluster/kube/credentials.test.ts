import { once } from "node:events";
import { mkdtemp, readFile, writeFile } from "node:fs/promises";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { inspect } from "node:util";
import { describe, expect } from "vitest";
import { at, failureOf, test } from "../../support/client.ts";

const base64 = (text) => Buffer.from(text).toString("base64");
const reviews = { apiVersion: "authentication.k8s.io/v1", plural: "selfsubjectreviews" };
const userInfo = async (api) => (await api.create(reviews, undefined, {})).status.userInfo;
const whoAmI = async (api) => (await userInfo(api)).username;

async function write(ns, name, content) {
  const path = join(ns.cluster.directory, `${ns.name}-${name}`);
  await writeFile(path, content, { mode: 0o700 });
  return path;
}

/** Options for `open`: the sandbox's kubeconfig, with another user and with changes to its cluster. */
async function as(ns, user, cluster = {}) {
  const config = JSON.parse(await readFile(ns.kubeconfig, "utf8"));
  config.users[0].user = user;
  Object.assign(config.clusters[0].cluster, cluster);
  return { kubeconfig: await write(ns, "kubeconfig", JSON.stringify(config)) };
}

async function account(ns) {
  await ns.apply({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "robot" } });
  return { name: `system:serviceaccount:${ns.name}:robot`, token: await ns.tokenOf("robot") };
}

/** A plugin that prints whatever `issue` was last given, and counts its runs. */
async function plugin(ns) {
  const command = await write(ns, "plugin", 'echo >> "$0.runs"; cat "$0.out"');
  return {
    exec: { apiVersion: "client.authentication.k8s.io/v1", command: "/bin/sh", args: [command] },
    issue: (status) => writeFile(`${command}.out`, JSON.stringify({ kind: "ExecCredential", status })),
    runs: async () => (await readFile(`${command}.runs`)).length,
  };
}

describe("tokens and certificates", () => {
  test("a pod uses its service account, and reads the token again as it rotates", async ({ ns, open }) => {
    const robot = await account(ns);
    const serviceAccountDir = await mkdtemp(join(ns.cluster.directory, "pod-"));
    const files = { token: `${ns.cluster.token}\n`, "ca.crt": ns.cluster.ca, namespace: "shop" };
    for (const [name, content] of Object.entries(files)) await writeFile(join(serviceAccountDir, name), content);
    const { hostname, port } = new URL(ns.cluster.server);
    const env = { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
    const api = await open({ env, serviceAccountDir, timings: { rereadMs: 0 } });

    expect([api.defaultNamespace, await whoAmI(api)]).toEqual(["shop", "admin"]);
    await writeFile(join(serviceAccountDir, "token"), robot.token);
    expect(await whoAmI(api)).toBe(robot.name);
  });

  test("a 401 has the token file read again at once", async ({ ns, open }) => {
    const api = await open(await as(ns, { tokenFile: await write(ns, "token", "expired") }));
    await write(ns, "token", ns.cluster.token);

    expect(await Promise.all([whoAmI(api), whoAmI(api)])).toEqual(["admin", "admin"]);
  });

  test("a token file caught empty in its rotation leaves the old token in use", async ({ ns, open, log }) => {
    const tokenFile = await write(ns, "token", ns.cluster.token);
    const api = await open({ ...(await as(ns, { tokenFile })), timings: { rereadMs: 0 } });
    await write(ns, "token", "");

    expect(await whoAmI(api)).toBe("admin");
    expect(log.lines).toContain(`keeping the old credentials: the token file ${tokenFile} is empty`);
  });

  test("a client certificate works from files and inline", async ({ ns, open }) => {
    const { cert, key } = ns.cluster.clientCertificate;
    for (const user of [
      { "client-certificate": await write(ns, "crt", cert), "client-key": await write(ns, "key", key) },
      { "client-certificate-data": base64(cert), "client-key-data": base64(key) },
    ]) {
      expect(await whoAmI(await open(await as(ns, user)))).toBe("certificate-admin");
    }
  });

  test("impersonation carries the groups too", async ({ ns, open }) => {
    const api = await open(await as(ns, { token: ns.cluster.token, as: "ada", "as-groups": ["ops", "dev"] }));

    expect(await userInfo(api)).toMatchObject({ username: "ada", groups: ["ops", "dev", "system:authenticated"] });
  });

  test.for([
    [
      "another authority",
      ({ clientCertificate }) => ({ "certificate-authority-data": base64(clientCertificate.cert) }),
    ],
    ["another name", () => ({ "tls-server-name": "other.invalid" })],
  ])("a server certified by or for %s is refused, with no retry", async ([, change], { ns, open }) => {
    let attempts = 0;
    const options = await as(ns, { token: ns.cluster.token }, change(ns.cluster));
    const api = await open({ ...options, onRequest: () => attempts++ });

    await expect(whoAmI(api)).rejects.toThrow(/^cannot reach the API server at .*certificate/);
    expect(attempts).toBe(1);
  });

  test("insecure-skip-tls-verify does without an authority", async ({ ns, open }) => {
    const cluster = { "certificate-authority-data": undefined, "insecure-skip-tls-verify": true };

    expect(await whoAmI(await open(await as(ns, { token: ns.cluster.token }, cluster)))).toBe("admin");
  });

  test.for([
    [{ token: "hunter2" }, "the server refused the credentials (HTTP 401"],
    [{ token: "hunter2\nmore" }, "the token holds a line break"],
    [{ tokenFile: "absent" }, "absent: ENOENT"],
    [{ "client-certificate-data": base64("hunter2") }, "must be given together"],
    [{ "client-certificate-data": base64("hunter2"), "client-key-data": base64("hunter2") }, "is unusable"],
    [{ "auth-provider": { name: "oidc", config: { "id-token": "a.hunter2.c" } } }, '"oidc" gave no token'],
  ])("bad credentials get one line that does not hold them: %j", async ([user, message], { ns, open, log }) => {
    const error = await failureOf(open(await as(ns, user)).then(whoAmI));

    expect(error.message).toContain(message);
    expect(inspect([error, log.lines], { depth: 9 })).not.toContain("hunter2");
  });

  test("a password in the server's URL stays out of messages", async ({ ns, open }) => {
    const api = await open(await as(ns, {}, { server: `${ns.cluster.server.replace("//", "//me:hunter2@")}/` }));

    expect(api.server).toBe(ns.cluster.server);
  });
});

describe("exec plugins", () => {
  test("a plugin runs once for many requests", async ({ ns, open }) => {
    const { exec, issue, runs } = await plugin(ns);
    await issue({ token: ns.cluster.token });
    const api = await open({ ...(await as(ns, { exec })), timings: { rereadMs: 0 } });

    expect([await whoAmI(api), await whoAmI(api), await runs()]).toEqual(["admin", "admin", 1]);
  });

  test("it runs again when its credential expires, and a new certificate is used", async ({ ns, open }) => {
    const { exec, issue } = await plugin(ns);
    await issue({ token: ns.cluster.token, expirationTimestamp: "2001-01-01T00:00:00Z" });
    const api = await open({ ...(await as(ns, { exec })), timings: { pluginPauseMs: 0 } });
    expect(await whoAmI(api)).toBe("admin");

    const { cert, key } = ns.cluster.clientCertificate;
    await issue({ clientCertificateData: cert, clientKeyData: key });
    expect(await whoAmI(api)).toBe("certificate-admin");
  });

  test("it runs again after a 401, but not after every one", async ({ ns, open }) => {
    const { exec, issue, runs } = await plugin(ns);
    await issue({ token: "revoked" });
    const api = await open({ ...(await as(ns, { exec })), timings: { pluginPauseMs: 600_000 } });

    for (const name of ["a", "b", "c"]) await expect(api.get(at(ns, name))).rejects.toMatchObject({ status: 401 });
    expect(await runs()).toBe(2);
  });
});

describe("proxy-url", () => {
  /** Both kinds of proxy lead to the test's API server, whatever they are asked for. */
  const tunnel = (ns, socket) =>
    pipeline(socket, connect(Number(new URL(ns.cluster.server).port), "127.0.0.1"), socket, () => {});

  async function listen(server, onTestFinished) {
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    return `127.0.0.1:${server.address().port}`;
  }

  test("an HTTP proxy gets its own password and one tunnel", async ({ ns, open, onTestFinished }) => {
    const tunnels = [];
    const server = createHttpServer().on("connect", ({ url, headers }, socket) => {
      if (headers["proxy-authorization"] !== `Basic ${base64("me:p@ss")}`) return socket.end("HTTP/1.1 407 No\r\n\r\n");
      tunnels.push(`https://${url}`);
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      tunnel(ns, socket);
    });
    const address = await listen(server, onTestFinished);
    const via = async (password) =>
      open(await as(ns, { token: ns.cluster.token }, { "proxy-url": `http://me:${password}@${address}` }));

    const api = await via("p%40ss");
    expect([await whoAmI(api), await whoAmI(api), tunnels]).toEqual(["admin", "admin", [ns.cluster.server]]);
    const error = await failureOf(whoAmI(await via("hunter2")));
    expect(error.message).toContain("the proxy answered HTTP 407");
    expect(inspect(error, { depth: 9 })).not.toContain("hunter2");
  });

  test("a SOCKS5 proxy carries the connection", async ({ ns, open, onTestFinished }) => {
    let tunnels = 0;
    const server = createServer(async (socket) => {
      for (const reply of [Buffer.of(5, 0), Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0)]) {
        await once(socket, "data");
        socket.write(reply);
      }
      tunnels++;
      tunnel(ns, socket);
    });
    const cluster = { "proxy-url": `socks5://${await listen(server, onTestFinished)}` };
    const api = await open(await as(ns, { token: ns.cluster.token }, cluster));

    expect([await whoAmI(api), await whoAmI(api), tunnels]).toEqual(["admin", "admin", 1]);
  });
});

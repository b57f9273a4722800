import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { get } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { selfSigned } from "../support/control-plane/credentials.ts";
import { configMap, deployment, secret } from "../support/objects.ts";
import { logOf } from "./support/app.ts";
import { eventually, test } from "./support/fixtures.ts";
import { adopted, installChart, podsOfRestamp } from "./support/install.ts";
import { nginxConf, nginxContainer, nginxVolumes } from "./support/nginx.ts";

const conf = nginxConf("return 200");
const nginx = deployment("web", {
  annotations: { "reloader.stakater.com/auto": "true", "restamp.io/strategy": "signal" },
  replicas: 3,
  container: { ...nginxContainer, readinessProbe: { httpGet: { scheme: "HTTPS", port: 8443 }, periodSeconds: 1 } },
  pod: { volumes: nginxVolumes },
});

async function issue() {
  const { cert, key } = await selfSigned("web", "serverAuth");
  const object = secret("tls", { "tls.crt": cert, "tls.key": key }, { type: "kubernetes.io/tls" });
  return { object, fingerprint: new X509Certificate(cert).fingerprint256 };
}

/** One request on a new connection. Resolves to the fingerprint of the certificate, or to what went wrong. */
async function request(host: string): Promise<string> {
  try {
    const options = { host, port: 8443, agent: false, rejectUnauthorized: false, signal: AbortSignal.timeout(30_000) };
    const [response] = await once(get(options), "response");
    const { fingerprint256 } = response.socket.getPeerCertificate();
    await once(response.resume(), "end");
    return response.statusCode === 200 ? fingerprint256 : `HTTP ${response.statusCode}`;
  } catch (error) {
    return String(error);
  }
}

// Only on its own node can the test reach a pod's address.
test.skipIf(process.env.E2E_KUBECONFIG)(
  "every nginx serves a renewed certificate, with no container restarted and no request failed",
  async ({ ns, newNamespace }) => {
    const [old, renewed] = [await issue(), await issue()];
    await ns.apply(configMap("conf", { "nginx.conf": conf }), old.object, nginx);
    await ns.rolledOut("Deployment", "web");
    const home = await newNamespace();
    await installChart(home, { values: { allowReload: ["signal"] }, watch: [ns] });
    await adopted(ns, "web");
    const containers = async () =>
      (await ns.pods("web")).map(({ status }) => ({ ip: status.podIP, id: status.containerStatuses[0].containerID }));
    const before = await containers();

    let isOver = false;
    const traffic = before.map(async ({ ip }) => {
      const answers = [];
      do answers.push(await request(ip));
      while (await sleep(10).then(() => !isOver));
      return answers;
    });
    try {
      await sleep(1000);
      await ns.apply(renewed.object);
      await eventually(async () =>
        expect((await ns.list("Event")).map(({ reason }) => reason)).toContain("ReloadedInPlace"),
      );
    } finally {
      isOver = true;
    }

    for (const answers of await Promise.all(traffic)) {
      expect([...new Set(answers)]).toEqual([old.fingerprint, renewed.fingerprint]);
      expect(answers.at(-1)).toBe(renewed.fingerprint);
    }
    expect(await containers()).toEqual(before);
    expect(await logOf(home, (await podsOfRestamp(home))[0], "restamp")).not.toMatch(/^(\S+ )?(warn|error)\b/m);
  },
);

import type { Sandbox } from "../../support/namespace.ts";
import { configMap } from "../../support/objects.ts";
import { test as base } from "./fixtures.ts";
import { adopted, installChart } from "./install.ts";
import { prometheusFor } from "./prometheus.ts";
import { scripted } from "./scripted.ts";

/** It is always Ready, and its API answers 500 while it has the value `bad`. It calls that API, and counts the answers. */
const script = `
trap 'exit 0' TERM
mkdir -p /www/cgi-bin; touch /200 /500
load() { cat /config/value > /loaded; }
trap load HUP; load
cat > /www/cgi-bin/api <<'END'
#!/bin/sh
read value < /loaded; [ "$value" = bad ] && code=500 || code=200
echo >> /$code; printf 'HTTP/1.0 %s X\\r\\n\\r\\n' $code
END
cat > /www/cgi-bin/metrics <<'END'
#!/bin/sh
printf 'HTTP/1.0 200 OK\\r\\nContent-Type: text/plain; version=0.0.4\\r\\n\\r\\n'
for code in 200 500; do echo "http_requests_total{code=\\"$code\\"} $(wc -l < /$code)"; done
END
chmod +x /www/cgi-bin/*
httpd -p 8080 -h /www
echo "value=$(cat /loaded)"; echo started
while :; do wget -qO- 127.0.0.1:8080/cgi-bin/api 2>/dev/null; sleep 1 & wait $!; done
`;

export const settings = (value: string) => configMap("app", { value });
export const api = (name: string, annotations = {}) => scripted(script, name, annotations);

const requests = (more = "") => `sum(rate(http_requests_total{namespace="$namespace",pod=~"$pods"${more}}[10s]))`;
const errorsAt = (url: string) => ({
  name: "errors",
  interval: "2s",
  prometheus: { url, query: `(${requests(',code=~"5.."')} or vector(0)) / ${requests()}`, max: 0.01 },
});
const env = { RESTAMP_CANARY: "1", RESTAMP_SOAK: "5s", RESTAMP_SETTLE: "0s" };

export const test = base.extend<{ prometheus: Awaited<ReturnType<typeof prometheusFor>> }>({
  async prometheus({ ns }, use) {
    const prometheus = await prometheusFor(ns);
    await prometheus.start();
    await use(prometheus);
    await prometheus.stop();
  },
});

export async function deployed(ns: Sandbox, home: Sandbox, workloads, values: object) {
  await ns.apply(settings("1"), ...workloads);
  const names = workloads.map(({ metadata }) => metadata.name);
  await Promise.all(names.map((name) => ns.rolledOut("Deployment", name)));
  const release = await installChart(home, { watch: [ns], env, values });
  await Promise.all(names.map((name) => adopted(ns, name)));
  return release;
}

export const messages = async (ns: Sandbox, reason: string) =>
  (await ns.list("Event")).filter((event) => event.reason === reason).map(({ message }) => message);

export const rulesFor = (url: string) => ({
  checks: [errorsAt(url)],
  workloads: [{ annotations: { "restamp.io/checks": "errors" } }],
});

// The benchmark uses this too, so it needs no vitest.
import type { Sandbox } from "../../support/namespace.ts";
import type { KubeObject } from "../../support/objects.ts";
import { scripted, type ScriptedOptions } from "./scripted.ts";

/**
 * It reads its file at the start, on SIGHUP and on a POST. A POST is refused for the value `bad`, refused once for
 * `busy`, and put off for `unavailable`. It leaves a file for a probe while it has the value `unready`.
 * With `DEAF` it takes no signal, and with `POLLING` it needs none.
 */
const script = `
trap 'exit 0' TERM
load() {
  value=$(cat /config/value); echo "loaded $value"
  if [ "$value" = unready ]; then touch /unready; else rm -f /unready; fi
}
[ -n "$DEAF" ] || trap load HUP
mkdir -p /www/cgi-bin
cat > /www/cgi-bin/reload <<'END'
#!/bin/sh
answer() { printf 'HTTP/1.0 %s\\r\\n\\r\\nnever-shown' "$1"; exit; }
case $(cat /config/value) in
  bad) answer '500 No' ;;
  busy) mkdir /was-busy 2>/dev/null && answer '400 Busy' ;;
  unavailable) answer '503 Later' ;;
esac
kill -HUP 1; answer '200 OK'
END
chmod +x /www/cgi-bin/reload
httpd -p 8080 -h /www
load
while [ -n "$POLLING" ]; do sleep 0.2; [ "$(cat /config/value)" = "$value" ] || load; done
while :; do sleep 86400 & wait $!; done
`;

/** A Deployment that has opted in, and whose app can reload the key `value` of a mounted ConfigMap. */
export function reloading(name: string, annotations: Record<string, string>, options?: ScriptedOptions): KubeObject {
  return scripted(script, name, annotations, options);
}

/** For each pod, every value that its process has loaded and when, in order. */
export async function loads(ns: Sandbox, name: string): Promise<{ value: string; at: number }[][]> {
  return Promise.all(
    (await ns.pods(name)).map(async ({ metadata }) => {
      const log: string = await ns.api.get(
        `/api/v1/namespaces/${ns.name}/pods/${metadata.name}/log?timestamps=true&container=app`,
      );
      return [...log.matchAll(/^(\S+) loaded (.*)$/gm)].map(([, at, value]) => ({
        value: value!,
        at: Date.parse(at!),
      }));
    }),
  );
}

export async function loaded(ns: Sandbox, name: string): Promise<string[][]> {
  return (await loads(ns, name)).map((some) => some.map(({ value }) => value));
}

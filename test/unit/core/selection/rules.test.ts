import { describe, expect, test } from "vitest";
import { configMap, secret } from "../../../support/objects.ts";
import { Scene } from "../../../support/scene.ts";

const key = (name: string) => name.replace("~", "reloader.stakater.com/");
/** `~` stands for Reloader's domain. */
const annotated = (map: Record<string, string> = {}) =>
  Object.fromEntries(Object.entries(map).map(([name, value]) => [key(name), value]));

function scene() {
  return new Scene().write(
    configMap("app", { a: "1", b: "2" }),
    configMap("app-extra", {}, { labels: { plugins: "web", tier: "1" } }),
    configMap("matched", {}, { annotations: annotated({ "~match": "True" }) }),
    configMap("ignored", {}, { annotations: annotated({ "~ignore": "1" }), labels: { plugins: "web" } }),
    secret("db", { a: "1", b: "2" }, { labels: { plugins: "db" } }),
  );
}

const envFrom = ["ConfigMap/app", "ConfigMap/matched", "ConfigMap/ignored", "Secret/db"];
const [app, extra, matched, db] = ["ConfigMap/app", "ConfigMap/app-extra", "ConfigMap/matched", "Secret/db"];

function select(metadata: Record<string, string>, template: Record<string, string> = {}, ...args: string[]) {
  const world = scene();
  const options = { annotations: annotated(metadata), templateAnnotations: annotated(template), envFrom };
  return world.used(world.add("web", options), ...args);
}

describe("annotations select", () => {
  test.for<[Record<string, string>, string[]]>([
    [{}, []],
    [{ "~auto": "true" }, [app, matched, db]],
    [{ "~auto": "T" }, [app, matched, db]],
    [{ "~auto": "false" }, []],
    [{ "secret.~auto": "true" }, [db]],
    [{ "~auto": "false", "configmap.~auto": "true" }, [app, matched]],
    [{ "~auto": "true", "secret.~auto": "false" }, [app, matched, db]],
    [{ "~search": "true" }, [matched]],
    [{ "~search": "true", "~auto": "false" }, [matched]],
    [{ "configmap.~reload": " app-extra ,, ignored,db" }, [extra]],
    [{ "configmap.~reload": "app.*" }, [app, extra]],
    [{ "configmap.~reload": "*-extra" }, [extra]],
    [{ "configmap.~reload": "mat|tra" }, [extra, matched]],
    [{ "configmap.~reload": "(?i)APP" }, [app]],
    [{ "secret.~reload": "*" }, [db]],
    [{ "~auto": "true", "configmaps.exclude.~reload": "app, matched" }, [db]],
    [{ "~auto": "true", "configmaps.exclude.~reload": "ap." }, [app, matched, db]],
    [{ "secret.~reload": "db", "secrets.exclude.~reload": "db" }, []],
    [{ "~search-by-label": "plugins=web" }, [extra]],
    [{ "~search-by-label": "plugins" }, [extra, db]],
    [{ "~search-by-label": "tier>0,plugins!=db; plugins in (db)" }, [extra, db]],
    [{ "secret.~search-by-label": "plugins" }, [db]],
    [{ "~search-by-label": "plugins", "configmaps.exclude.~reload": "app-extra" }, [db]],
  ])("%j", ([annotations, expected]) => {
    expect(select(annotations)).toEqual(expected);
  });

  test("from the pod template only when the workload has none of that kind's keys", () => {
    expect(select({}, { "~auto": "true" })).toEqual([app, matched, db]);
    expect(select({ "~search": "false" }, { "~auto": "true" })).toEqual([]);
    expect(select({ "configmap.~reload": "app-extra" }, { "~auto": "true" })).toEqual([extra, db]);
    expect(select({ "secret.~auto": "true" }, { "~search-by-label": "plugins=web" })).toEqual([extra, db]);
  });

  test("under --auto-reload-all, unless auto says false", () => {
    expect(select({}, {}, "--auto-reload-all")).toEqual([app, matched, db]);
    expect(select({ "~auto": "" }, {}, "--auto-reload-all")).toEqual([app, matched, db]);
    expect(select({ "secret.~auto": "false" }, {}, "--auto-reload-all")).toEqual([app, matched]);
    expect(select({ "~auto": "false", "secret.~reload": "db" }, {}, "--auto-reload-all")).toEqual([db]);
  });

  test("by label, unless the workload's label switches that off", () => {
    const world = scene();
    const annotations = annotated({ "~search-by-label": "plugins=web" });
    const using = (on: string) =>
      world.used(world.add(on, { annotations, labels: annotated({ "~search-by-label-enabled": on }) }));
    expect([using("true"), using("false")]).toEqual([[extra], []]);
  });
});

describe("the keys in use", () => {
  const mount = (volume: object) => ({
    pod: {
      volumes: [
        { name: "unmounted", secret: { secretName: "db" } },
        { name: "v", ...volume },
      ],
    },
    container: { volumeMounts: [{ name: "v" }] },
  });
  const keyRef = (name: string) => ({ name, valueFrom: { configMapKeyRef: { name: "app", key: name } } });
  const items = [{ key: "b" }];

  test.for<[string, object, string[]]>([
    ["key references", { container: { env: [keyRef("b"), keyRef("a")] } }, [`${app}[a,b]`]],
    ["a key reference and envFrom", { container: { env: [keyRef("a")] }, envFrom: [app] }, [app]],
    ["an init container", { pod: { initContainers: [{ name: "init", env: [keyRef("a")] }] } }, [`${app}[a]`]],
    ["a whole volume", mount({ configMap: { name: "app" } }), [app]],
    ["a volume's items", mount({ secret: { secretName: "db", items } }), [`${db}[b]`]],
    [
      "a projected volume",
      mount({ projected: { sources: [{ configMap: { name: "app", items } }, { secret: { name: "db" } }] } }),
      [`${app}[b]`, db],
    ],
    ["storage credentials", mount({ csi: { nodePublishSecretRef: { name: "db" } } }), []],
    ["imagePullSecrets", { pod: { imagePullSecrets: [{ name: "db" }] } }, []],
  ])("of %s", ([, options, expected]) => {
    const world = scene();
    expect(world.used(world.add("web", { annotations: annotated({ "~auto": "true" }), ...options }))).toEqual(expected);
  });

  test("are all of them once the source is also named", () => {
    const world = scene();
    const annotations = annotated({ "~auto": "true", "configmap.~reload": "app" });
    expect(world.used(world.add("web", { annotations, container: { env: [keyRef("a")] } }))).toEqual([app]);
  });
});

describe("a value that makes no sense is invalid, and the reason names its annotation", () => {
  test.for([
    ["~auto", "yes", '"true" or "false"'],
    ["configmap.~reload", "(?=app)", "RE2"],
    ["~search-by-label", "", "label selector such as"],
    ["~search-by-label", "a=b;", "label selector such as"],
    ["secret.~search-by-label", "a in b", "label selector such as"],
    ["deployment.~pause-period", "1d", "such as 90s"],
    ["restamp.io/cooldown", "-5m", "such as 90s"],
    ["restamp.io/window", "CRON_TZ=Mars/Olympus * * * * *", "such as"],
    ["restamp.io/window", "* * 30 2 *", "such as"],
    ["restamp.io/after", "db", "such as Deployment/web"],
    ["restamp.io/after", "Pod/db", "Deployment, StatefulSet"],
    ["restamp.io/hold", "please", '"true" or "false"'],
    ["restamp.io/strategy", "delete", "evict"],
  ])("%s: %j", ([name, value, advice]) => {
    const world = scene();
    world.add("web", { annotations: annotated({ "configmap.~auto": "true", [name]: value }) });
    const [verdict] = world.pass();
    expect(verdict).toMatchObject({ outcome: "invalid", wrote: false, reason: expect.stringContaining(advice) });
    expect(verdict!.reason.startsWith(`${key(name)}: `)).toBe(true);
  });
});

test.for([
  [{ "config.~reload": "app" }, {}, "did you mean configmap.reloader.stakater.com/reload?"],
  [{}, { "restamp.io/cooldwn": "1m" }, "did you mean restamp.io/cooldown?"],
  [{ "~ignore": "true" }, {}, "belongs on a ConfigMap or Secret"],
  [{ "secrets.exclude.~reload": "tls" }, { "secrets.exclude.~reload": "db" }, "on the workload hides"],
] as const)("an annotation that does nothing gets a warning: %j %j", ([metadata, template, advice]) => {
  const world = scene();
  const actor = world.add("web", { annotations: annotated(metadata), templateAnnotations: annotated(template) });
  expect(world.read(actor).warnings).toEqual([expect.stringContaining(advice)]);
});

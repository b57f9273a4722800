import { describe, expect, test } from "vitest";
import { formatFindings } from "../../../src/offline/report.ts";
import { configMap, deployment, secret } from "../../support/objects.ts";
import { type Files, folder, yaml } from "../repo/manifests/folder.ts";
import { app, auto, external, release, report, run, sealed, sops } from "./support.ts";

function trees(before: Files | object[], after: Files | object[]) {
  const under = (top, files) =>
    Object.entries(Array.isArray(files) ? { "all.yaml": files } : files).map(([name, content]) => [
      `${top}/${name}`,
      content,
    ]);
  return folder(Object.fromEntries([...under("old", before), ...under("new", after)]));
}
const diff = (before, after, ...args) => report(trees(before, after), "diff", "--rendered", "old", "new", ...args);

const config = (a, more = {}, metadata = {}) => configMap("config", { a, ...more }, metadata);
const web = app("web", ["ConfigMap/config"]);
const withSecret = app("web", ["Secret/s"]);
const keyed = app("web", [], {
  container: { env: [{ name: "A", valueFrom: { configMapKeyRef: { name: "config", key: "a" } } }] },
});
const byLabel = deployment("web", { annotations: { "reloader.stakater.com/search-by-label": "plugin=web" } });
const optional = app("web", [], { container: { envFrom: [{ configMapRef: { name: "config", optional: true } }] } });
const labelled = { labels: { plugin: "web" } };

test("a Rollout restarts for the sources of the template that it borrows", async () => {
  const spec = { workloadRef: { kind: "Deployment", name: "web" } };
  const rollout = { apiVersion: "argoproj.io/v1alpha1", kind: "Rollout", metadata: { name: "canary" }, spec };
  const both = [rollout, { ...web, spec: { ...web.spec, replicas: 0 } }];
  const { outcomes } = await diff([...both, config("1")], [...both, config("2")], "--is-argo-rollouts");
  expect(outcomes).toEqual({ canary: "restarted", web: "restamped" });
});

test.each([
  ["a used value changes", [web, config("1")], [web, config("2")], "restarted", "ConfigMap/config changed (a)"],
  ["an unused key changes", [keyed, config("1", { b: "1" })], [keyed, config("1", { b: "2" })], "current", "nothing"],
  ["only labels change", [web, config("1")], [web, config("1", {}, labelled)], "current", "nothing"],
  [
    "only the image changes",
    [web, config("1")],
    [app("web", ["ConfigMap/config"], { image: "app:2" }), config("1")],
    "current",
    "nothing",
  ],
  [
    "image and config change",
    [web, config("1")],
    [app("web", ["ConfigMap/config"], { image: "app:2" }), config("2")],
    "restamped",
    "changes anyway",
  ],
  [
    "an empty map joins the template",
    [web, config("1")],
    [app("web", ["ConfigMap/config"], { templateAnnotations: {} }), config("2")],
    "restarted",
    "changed",
  ],
  [
    "it opts in as its config changes",
    [{ ...web, metadata: { name: "web" } }, config("1")],
    [web, config("2")],
    "restarted",
    "changed",
  ],
  ["it only opts in", [{ ...web, metadata: { name: "web" } }, config("1")], [web, config("1")], "current", "nothing"],
  ["it is new", [config("1")], [web, config("2")], "adopted", "new"],
  ["a required source goes", [web, config("1")], [web], "blocked", "require ConfigMap/config"],
  [
    "a required key goes",
    [keyed, config("1")],
    [keyed, configMap("config", {})],
    "blocked",
    "key a of ConfigMap/config",
  ],
  ["a required source was never there", [web], [web], "current", "nothing"],
  ["an optional source goes", [optional, config("1")], [optional], "restarted", "was deleted"],
  ["a source joins a label rule", [byLabel, config("1")], [byLabel, config("1", {}, labelled)], "restarted", "joined"],
  ["a source leaves a label rule", [byLabel, config("1", {}, labelled)], [byLabel, config("1")], "restarted", "left"],
  [
    "an ignored source changes",
    [web, config("1")],
    [web, config("2", {}, { annotations: { "reloader.stakater.com/ignore": "true" } })],
    "current",
    "nothing",
  ],
  [
    "data becomes stringData",
    [withSecret, secret("s", { k: "v" })],
    [withSecret, { ...secret("s", {}), stringData: { k: "v" } }],
    "current",
    "nothing",
  ],
  [
    "SOPS ciphertext changes",
    [withSecret, sops("s", "a")],
    [withSecret, sops("s", "b")],
    "restarted",
    "Secret/s changed (password)",
  ],
  [
    "only SOPS metadata changes",
    [withSecret, sops("s", "a")],
    [withSecret, sops("s", "a", "now")],
    "current",
    "nothing",
  ],
  [
    "a SealedSecret changes",
    [withSecret, sealed("s", "a")],
    [withSecret, sealed("s", "b")],
    "restarted",
    "Secret/s changed",
  ],
  [
    "a Secret moves to an ExternalSecret",
    [withSecret, sealed("s", "a")],
    [withSecret, external("s")],
    "current",
    "nothing",
  ],
  [
    "an ExternalSecret fetches something else",
    [withSecret, external("s")],
    [withSecret, external("s", "vault/b")],
    "restarted",
    "probably",
  ],
  ["an ExternalSecret appears", [withSecret], [withSecret, external("s")], "restarted", "probably"],
])("when %s", async (_, before, after, outcome, reason) => {
  const { workloads, code } = await diff(before, after, "--check");
  expect(workloads).toMatchObject([{ name: "web", outcome, reason: expect.stringContaining(reason) }]);
  expect(code).toBe(["current", "adopted"].includes(outcome) ? 0 : 3);
});

test.each(["table", "json", "markdown"])("the %s report names sources and keys, and no value", async (format) => {
  const top = trees(
    [withSecret, secret("s", { password: "hunter2" })],
    [withSecret, secret("s", { password: "hunter3" })],
  );
  const { stdout, stderr, code } = await run(top, "diff", "--rendered", "old/all.yaml", "new/all.yaml", "-o", format);
  expect([code, stderr]).toEqual([0, ""]);
  expect(stdout).toContain("Secret/s changed (password)");
  expect(stdout).not.toMatch(/hunter|aHVudGVy/);
});

test("in Markdown a key name cannot leave its cell", async () => {
  const { stdout } = await run(
    trees([web, config("1")], [web, config("1", { "`|@team\n<b>": "" })]),
    "diff",
    "--rendered",
    "old",
    "new",
    "-o",
    "markdown",
  );
  expect(stdout).toContain("| `ConfigMap/config changed ('\\|@team <b> added)` |\n");
});

describe("across folders", () => {
  const clusters = (prod) => ({
    "apps/dev/web.yaml": web,
    "apps/prod/web.yaml": web,
    "config/dev/config.yaml": config("1"),
    "config/prod/config.yaml": config(prod),
  });

  test("a source restarts its own cluster's workload, and not the namesake in another", async () => {
    const { workloads } = await diff(clusters("1"), clusters("2"));
    expect(workloads.map(({ path, outcome }) => `${path} ${outcome}`)).toEqual([
      "apps/dev/web.yaml current",
      "apps/prod/web.yaml restarted",
    ]);
  });

  test("another cluster's copy does not stand in for a removed source", async () => {
    const { "config/prod/config.yaml": _, ...rest } = clusters("1");
    expect((await diff(clusters("1"), rest)).summary).toEqual({ blocked: 1, current: 1 });
  });

  test("where two copies are equally near, a change to either counts", async () => {
    const copies = (b) => ({ "web.yaml": web, "a/config.yaml": config("1"), "b/config.yaml": config(b) });
    expect((await diff(copies("1"), copies("2"))).outcomes).toEqual({ web: "restarted" });
  });

  const doubt = "it is taken to have moved from a/web.yaml; if this is another cluster, it is new";
  test.each([
    ["a/all.yaml", "2", "restarted", undefined],
    ["b/web.yaml", "2", "restarted", [doubt]],
    ["b/web.yaml", "1", "current", undefined],
  ])("a workload that moved to %s with the value %s is still compared", async (file, value, outcome, warnings) => {
    const { workloads } = await diff({ "a/web.yaml": [web, config("1")] }, { [file]: [web, config(value)] });
    expect(workloads.map((each) => [each.outcome, each.warnings])).toEqual([[outcome, warnings]]);
  });

  test("a source in another namespace is not matched, and a missing namespace gets a hint", async () => {
    const placed = { ...web, metadata: { ...web.metadata, namespace: "shop" } };
    const { outcomes, stderr } = await diff([placed, config("1")], [placed, config("1")]);
    expect([outcomes, stderr]).toEqual([{ web: "current" }, expect.stringContaining("set --namespace")]);
    expect((await diff([placed, config("1")], [placed, config("2")], "--namespace", "shop")).outcomes).toEqual({
      web: "restarted",
    });
  });
});

describe("what cannot be rendered", () => {
  const values = {
    controllers: { main: { annotations: auto, envFrom: [{ secretRef: { name: "{{ .Release.Name }}-secret" } }] } },
  };
  const text = "podAnnotations:\n  reloader.stakater.com/auto: 'true'\nexistingSecret: plex-secret\n";
  const application = {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Application",
    metadata: { name: "plex", namespace: "argocd" },
  };

  test.each([
    ["a HelmRelease", { "a.yaml": release(values) }],
    [
      "a HelmRelease that names it in the annotation",
      { "a.yaml": release({ a: { "secret.reloader.stakater.com/reload": "plex-.*" } }) },
    ],
    [
      "a HelmRelease with valuesFrom",
      {
        "a.yaml": [
          release({}, { valuesFrom: [{ kind: "ConfigMap", name: "v" }] }),
          configMap("v", { "values.yaml": text }),
        ],
      },
    ],
    [
      "an Application",
      {
        "a.yaml": {
          ...application,
          spec: { destination: { namespace: "default" }, source: { chart: "plex", helm: { values: text } } },
        },
      },
    ],
    ["a values file", { "values.yaml": text }],
    ["a template", { "a.yaml": `kind: Deployment\n{{- if .on }}\n${text}` }],
  ])("%s will probably restart when a source that it names changes", async (_, files) => {
    const tree = (named, other) => ({ ...files, "s.yaml": [sops("plex-secret", named), sops("other", other)] });
    const { notAnalysed } = await diff(tree("a", "a"), tree("b", "b"));
    expect(notAnalysed).toMatchObject([
      { changed: ["Secret/plex-secret"], reason: expect.stringContaining("will probably restart") },
    ]);
    expect((await diff(tree("a", "a"), tree("a", "b"))).notAnalysed).toEqual([
      expect.not.objectContaining({ changed: expect.anything() }),
    ]);
  });

  test("--check fails on a tree with nothing else, and passes beside a workload that was analysed", async () => {
    const blind = await diff([release(values)], [release(values)], "--check");
    expect([blind.code, blind.stderr]).toEqual([3, expect.stringContaining("no opted-in workload could be analysed")]);
    expect((await diff([release(values), web], [release(values), web], "--check")).code).toBe(0);
  });

  test("a release that opts nothing in is not listed", async () => {
    const files = {
      "a.yaml": release({ a: { "reloader.stakater.com/auto": "false" } }),
      "values.yaml": "# reloader.stakater.com/auto: 'true'\n",
    };
    expect((await diff(files, files)).notAnalysed).toEqual([]);
  });
});

describe("Secrets that an operator writes", () => {
  const keysOf = (...keys) =>
    app("web", [], {
      container: { env: keys.map((key) => ({ name: key, valueFrom: { secretKeyRef: { name: "s", key } } })) },
    });
  const operator = (apiVersion, kind, spec) => ({ apiVersion, kind, metadata: { name: "maker" }, spec });
  const certificate = (dnsNames, renewBefore = "1h") =>
    operator("cert-manager.io/v1", "Certificate", { secretName: "s", dnsNames, renewBefore });
  const vault = operator("secrets.hashicorp.com/v1beta1", "VaultStaticSecret", { destination: { name: "s" } });
  const merged = {
    ...external("s"),
    spec: { target: { name: "s", creationPolicy: "Merge" }, data: [{ secretKey: "password" }] },
  };
  const patch = (ciphertext) => ({
    ...sealed("s", ciphertext),
    metadata: { name: "s", annotations: { "sealedsecrets.bitnami.com/patch": "true" } },
  });
  const templated = {
    ...external("s"),
    spec: {
      target: { name: "s", template: { templateFrom: [{ configMap: { name: "config", items: [{ key: "a" }] } }] } },
    },
  };
  const listing = (secretKey) => ({ ...external("s"), spec: { target: { name: "s" }, data: [{ secretKey }] } });
  const base = secret("s", { user: "u" });
  const both = keysOf("user", "password");

  test.each([
    [
      "a SealedSecret gives way to a Certificate",
      [withSecret, sealed("s", "a")],
      [withSecret, certificate(["a"])],
      "current",
      "its Certificate",
    ],
    [
      "a SealedSecret gives way to Vault",
      [withSecret, sealed("s", "a")],
      [withSecret, vault],
      "current",
      "its VaultStaticSecret",
    ],
    [
      "a Certificate gets another name",
      [withSecret, certificate(["a"])],
      [withSecret, certificate(["b"])],
      "restarted",
      "probably",
    ],
    [
      "a Certificate renews earlier",
      [withSecret, certificate(["a"])],
      [withSecret, certificate(["a"], "2h")],
      "current",
      "nothing changed",
    ],
    ["a Merge supplies a new key", [keysOf("user"), base], [both, base, merged], "current", "nothing"],
    [
      "a Merge takes a key over",
      [both, secret("s", { user: "u", password: "p" })],
      [both, base, merged],
      "current",
      "now written by its ExternalSecret",
    ],
    [
      "a Merge adds a key to a Secret that is used whole",
      [withSecret, base],
      [withSecret, base, merged],
      "restarted",
      "probably: a new ExternalSecret adds password to Secret/s",
    ],
    [
      "a Merge is there on both sides",
      [withSecret, base, merged],
      [withSecret, base, merged],
      "current",
      "nothing changed",
    ],
    [
      "an ExternalSecret no longer lists a required key",
      [keysOf("user"), listing("user")],
      [keysOf("user"), listing("usr")],
      "blocked",
      "key user",
    ],
    [
      "a key that an ExternalSecret does not list is required",
      [keysOf("user"), listing("user")],
      [both, listing("user")],
      "blocked",
      "key password",
    ],
    [
      "an ExternalSecret with dataFrom may have any key",
      [keysOf("user"), external("s")],
      [both, external("s")],
      "current",
      "nothing changed",
    ],
    [
      "a Merge does not supply the removed key",
      [both, base, merged],
      [both, secret("s", {}), merged],
      "blocked",
      "key user",
    ],
    [
      "a patch supplies one key of a Secret outside Git",
      [keysOf("password"), patch("a")],
      [both, patch("a")],
      "current",
      "nothing",
    ],
    ["a patch changes its key", [both, base, patch("a")], [both, base, patch("b")], "restarted", "(password)"],
    [
      "a template's ConfigMap changes",
      [withSecret, templated, config("1")],
      [withSecret, templated, config("2")],
      "restarted",
      "next refresh",
    ],
    [
      "a template's ConfigMap gains a key",
      [withSecret, templated, config("1")],
      [withSecret, templated, config("1", { b: "1" })],
      "current",
      "nothing",
    ],
  ])("when %s", async (_, before, after, outcome, reason) => {
    expect((await diff(before, after)).workloads).toMatchObject([{ outcome, reason: expect.stringContaining(reason) }]);
  });

  test("--producer adds an operator to the table", async () => {
    const sides = [
      [withSecret, sealed("s", "a")],
      [withSecret, operator("example.com/v1", "Password", { into: "s" })],
    ];
    expect((await diff(sides[0], sides[1])).outcomes).toEqual({ web: "blocked" });
    expect((await diff(sides[0], sides[1], "--producer", "Password.example.com=spec.into")).outcomes).toEqual({
      web: "current",
    });
  });
});

describe("for a reviewer", () => {
  const following = (after) => app("web", [], { annotations: { ...auto, "restamp.io/after": after } });
  const db = deployment("db");

  test.each([
    [
      "a reference gets a typo",
      [web, config("1")],
      [app("web", ["ConfigMap/configg"]), config("1")],
      "blocked",
      "did you mean ConfigMap/config?",
    ],
    [
      "after gets a typo",
      [following("deploy/db"), db],
      [following("deploy/dbb"), db],
      "invalid",
      "did you mean Deployment/db?",
    ],
    [
      "what after names is removed",
      [following("deploy/db"), db],
      [following("deploy/db")],
      "invalid",
      "Deployment/db, which nothing",
    ],
  ])("--check fails when %s", async (_, before, after, outcome, reason) => {
    expect(await diff(before, after, "--check")).toMatchObject({
      code: 3,
      workloads: [{ outcome, reason: expect.stringContaining(reason) }],
    });
  });

  test.each([
    ["a workload that opts out", [web], [deployment("web")], "opts it out"],
    ["a new workload whose source is nowhere", [db], [db, web], "require ConfigMap/config, which nothing"],
    ["a new optional reference to nothing", [app("web", [])], [optional], "names ConfigMap/config, which nothing"],
  ])("%s gets a warning", async (_, before, after, warning) => {
    expect(await diff(before, after, "--check")).toMatchObject({
      code: 0,
      workloads: [{ warnings: [expect.stringContaining(warning)] }],
    });
  });

  test("keys are marked as added, changed or removed", async () => {
    const { row } = await diff([web, config("1", { old: "" })], [web, config("2", { fresh: "" })]);
    expect(row("web")).toMatchObject({
      reason: "ConfigMap/config changed (a, fresh added, old removed)",
      keys: { "ConfigMap/config": ["a", "fresh", "old"] },
      keyChanges: { "ConfigMap/config": { added: ["fresh"], changed: ["a"], removed: ["old"] } },
    });
  });

  test("optional: no makes a source required, as it does in Kubernetes", async () => {
    const text = yaml(optional).replace("optional: true", "optional: no");
    expect((await diff({ "web.yaml": text, "c.yaml": config("1") }, { "web.yaml": text })).outcomes).toEqual({
      web: "blocked",
    });
  });

  test("a kind in the wrong case gets a warning with the right spelling", async () => {
    const misspelt = [
      { ...config("2"), kind: "Configmap" },
      { ...release({}), kind: "Helmrelease" },
    ];
    const { stderr } = await diff([web, config("1")], [web, ...misspelt]);
    expect(stderr).toContain("the kind Helmrelease of plex; write HelmRelease");
    expect(stderr).toContain("all.yaml: Kubernetes refuses the kind Configmap of config; write ConfigMap");
  });

  test("a template beside the manifests is named, and the rest is judged", async () => {
    const template = app("other", [], { container: { env: "${ENV}" } });
    const result = await diff([web, config("1")], { "all.yaml": [web, config("2")], "t.yaml": template });
    expect(result).toMatchObject({ code: 0, outcomes: { web: "restarted" }, notAnalysed: [{ path: "t.yaml" }] });
  });

  test.each([1, 12, 400])("the Markdown for %i clusters fits a comment, and keeps the blocked workload", (clusters) => {
    const long = "é".repeat(900);
    const workloads = Array.from({ length: 800 }, (_, index) => ({
      ...{
        kind: "Deployment",
        namespace: "shop",
        name: `web-${index}`,
        path: long,
        cluster: `${index % clusters}${long}`,
      },
      ...{
        outcome: index === 799 ? "blocked" : "restarted",
        cause: "changed",
        reason: "x",
        changed: [],
        warnings: [long],
      },
    })) as any;
    const notAnalysed = workloads.map(({ path }) => ({ path, reason: long, touched: "directly" }));
    const text = formatFindings({ workloads, notAnalysed, warnings: [long], notes: [] }, "markdown", {
      coloured: false,
      width: 100,
    });
    expect(Buffer.byteLength(text)).toBeLessThan(65_000);
    expect(text).toMatch(/`Deployment\/web-799`.*`blocked`/);
    expect(text).toMatch(/And \d+ more/);
  });
});

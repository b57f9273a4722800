import { Readable } from "node:stream";
import { describe, expect, test } from "vitest";
import { annotationKeysOf } from "../../../src/cli/options/reloader.ts";
import { parseCommandLine } from "../../../src/cli/parse.ts";
import { formatSelector } from "../../../src/core/model/selector.ts";
import { defaultKeys } from "../../../src/core/selection/keys.ts";
import { restamp } from "../../support/restamp.ts";

function parse(argv: string[], env = {}, isTTY = false): any {
  const output = { write: () => undefined, isTTY };
  const { signal } = new AbortController();
  return parseCommandLine(argv, {
    env,
    cwd: "/",
    stdin: () => Readable.from([]),
    stdout: output,
    stderr: output,
    signal,
  });
}

describe("with no command", () => {
  test.for([[[]], [["--log-level=info"]], [["-n", "shop"]]])("%j means run", ([argv]) => {
    expect(parse(argv).command.name).toBe("run");
  });

  test("the bare name on a terminal prints help, unless that terminal is a pod's", async () => {
    expect(await restamp([], { terminal: true })).toMatchObject({ code: 0, stdout: expect.stringContaining("Usage:") });
    expect(parse([], { KUBERNETES_SERVICE_HOST: "127.0.0.1" }, true).command.name).toBe("run");
  });

  test.for(["--help", "-h", "--version"])("%s starts no loop", (flag) => {
    expect(parse([flag])).toBeUndefined();
  });

  test("a command after the flags is refused, and not taken for a loop", () => {
    expect(() => parse(["-n", "shop", "status"])).toThrow("the command must come first");
  });
});

test.for<[string[], object]>([
  [["--auto-reload-all"], { autoReloadAll: true }],
  [["--auto-reload-all=1"], { autoReloadAll: true }],
  [["--auto-reload-all", "false"], { autoReloadAll: false }],
  [["--reload-on-create", "false", "--reload-on-delete=False"], { reloadOnCreate: false, reloadOnDelete: false }],
  [["--reload-on-create", "--reload-on-delete="], { reloadOnCreate: true, reloadOnDelete: true }],
  [["--is-Argo-Rollouts=true"], { isArgoRollouts: true }],
  [["--is-Argo-Rollouts", "true"], { isArgoRollouts: true }],
  [["--is-argo-rollouts=false"], { isArgoRollouts: false }],
  [["--enable-csi-integration=true"], { enableCsiIntegration: true }],
  [["--reload-strategy", "annotations", "--reload-strategy=env-vars"], { reloadStrategy: "env-vars" }],
  [["--resources-to-ignore=configMaps"], { resourcesToIgnore: ["configmaps"] }],
  [['--ignored-workload-types="jobs,cronjobs"'], { ignoredWorkloadTypes: ["jobs", "cronjobs"] }],
  [["--namespaces", "a,b", '--namespaces="c"'], { namespaces: ["a", "b", "c"] }],
  [['--namespaces-to-ignore="a","b"'], { namespacesToIgnore: ["a", "b"] }],
  [["--log-level=warning"], { logLevel: "warn" }],
  [["--log-level", "PANIC"], { logLevel: "fatal" }],
  [["--log-format="], { logFormat: "text" }],
  [["--log-format=JSON"], { logFormat: "json" }],
  [["--webhook-url", "http://127.0.0.1/a?b=c"], { webhookUrl: new URL("http://127.0.0.1/a?b=c") }],
  [["--webhook-url="], { webhookUrl: undefined }],
])("%j is understood", ([argv, options]) => {
  expect(parse(argv).options).toMatchObject(options);
});

test.for([
  ["team:shop", "team=shop"],
  ['"team:shop,tier:web"', "team=shop,tier=web"],
  ["example.com/team:*,tier=*,zone!=b", "example.com/team,tier,zone!=b"],
  ['"tier in (a,b),!canary"', "tier in (a,b),!canary"],
])("the selector %s means %s", ([written, meant]) => {
  const { options } = parse([`--namespace-selector=${written}`, "--resource-label-selector", written]);
  expect([options.namespaceSelector, options.resourceLabelSelector].map(formatSelector)).toEqual([meant, meant]);
});

test("the scope is --namespaces, else KUBERNETES_NAMESPACE", () => {
  const scopeOf = (...argv: string[]) => parse(argv, { KUBERNETES_NAMESPACE: "own" }).options.namespaces;
  expect([scopeOf("--namespaces=a"), scopeOf(), scopeOf("--namespaces=")]).toEqual([["a"], ["own"], ["own"]]);
});

test("each flag and variable with no meaning here gets one note, and takes only its own value", () => {
  const { notes, options } = parse(
    [
      ...["--sync-after-restart", "true", "--sync-after-restart=true", "--enable-pprof", "--auto-reload-all"],
      ...["--pprof-addr", ":6060", "--pause-deployment-time-annotation", "example.com/paused-at", "-n", "shop"],
    ],
    { RELOADER_NAMESPACE: "own" },
  );
  expect(notes.map((note) => note.split(" has no effect: ")[0])).toEqual([
    "--sync-after-restart",
    "--enable-pprof",
    "--pprof-addr",
    "--pause-deployment-time-annotation",
    "RELOADER_NAMESPACE",
  ]);
  expect(options).toMatchObject({ autoReloadAll: true, namespaces: ["shop"] });
});

test.for(["reconcile", "status"])("%s can be given a Reloader's arguments", (command) => {
  const { notes, options } = parse([command, "--enable-ha=true", "--is-Argo-Rollouts=true"]);
  expect([notes.length, options.isArgoRollouts]).toEqual([1, true]);
});

test("each renaming flag replaces its own key", () => {
  const names = "auto configmap-auto secret-auto configmap secret auto-search search-match ignore pause-deployment";
  const { options } = parse(names.split(" ").flatMap((name) => [`--${name}-annotation`, `example.com/${name}`]));
  expect(annotationKeysOf(options)).toMatchObject({
    auto: "example.com/auto",
    search: "example.com/auto-search",
    match: "example.com/search-match",
    ignore: "example.com/ignore",
    pausePeriod: "example.com/pause-deployment",
    perKind: {
      ConfigMap: { auto: "example.com/configmap-auto", named: "example.com/configmap" },
      Secret: { ...defaultKeys.perKind.Secret, auto: "example.com/secret-auto", named: "example.com/secret" },
    },
  });
  expect(annotationKeysOf({})).toEqual(defaultKeys);
});

test.for([
  ["--reload-on-create=yes", '--reload-on-create: "yes" is not "true" or "false"'],
  ["--log-level=loud", '--log-level: "loud" is not one of'],
  ["--namespaces-to-ignore=[a b]", '--namespaces-to-ignore: "[a b]" is not the name of a namespace'],
  ["--namespace-selector=a:b:c", "--namespace-selector: "],
  ["--namespace-selector", "argument missing"],
  ["--auto-annotation=two words", '--auto-annotation: "two words" is not the key of an annotation'],
  ["--webhook-url=ftp://127.0.0.1/hunter2", "--webhook-url: it is not an http or https URL"],
  ["--webhok-url=http://127.0.0.1/hunter2", "unknown option '--webhok-url'"],
  ["--webhook-url http://127.0.0.1/hunter2", "unknown option '--webhook-url'"],
])("%s is refused in one line that holds no credential", async ([word, complaint]) => {
  const { code, stderr } = await restamp([word]);
  expect([code, stderr.split("\n").length]).toEqual([2, 2]);
  expect(stderr).toContain(complaint);
  expect(stderr).not.toContain("hunter2");
});

import { afterEach, describe, expect, test, vi } from "vitest";
import manifest from "../../../package.json" with { type: "json" };
import { commands } from "../../../src/cli/commands.ts";
import { flagOf } from "../../../src/cli/options/option.ts";
import { parseCommandLine, rowsOf } from "../../../src/cli/parse.ts";
import { startProgress } from "../../../src/cli/progress.ts";
import { restamp } from "../../support/restamp.ts";

const optionsOf = (args: string[], env = {}): any =>
  parseCommandLine(["reconcile", ...args], { env, stdout: {} } as any)!.options;

test("--version prints the package's version", async () => {
  expect(await restamp(["--version"])).toEqual({ code: 0, stdout: `${manifest.version}\n`, stderr: "" });
});

test.for(commands)("$name has help, and every example in it parses", async ({ name, examples }) => {
  const help = await restamp([name, "--help"], { env: { COLUMNS: undefined } });
  expect(help).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Examples:\n/) });
  expect(help.stdout.trimEnd().split("\n").length).toBeLessThanOrEqual(42);
  for (const [, line] of examples) {
    const words = /restamp ([^|>]*)/
      .exec(line)![1]!
      .match(/"[^"]*"|'[^']*'|\S+/g)!
      .map((word) => word.replace(/^["']|["']$/g, ""));
    expect(parseCommandLine(words, { env: {}, stdout: {} } as any)!.command.name).toBe(name);
  }
});

test.for(commands)("$name --help-all lists every option, and --help those that it features", async (command) => {
  const [brief, all] = await Promise.all(["--help", "--help-all"].map((flag) => restamp([command.name, flag])));
  const missing = (keys: string[], text: string) => keys.filter((key) => !text.includes(`${flagOf(key)} `));
  const keys = rowsOf(command).map(({ key }) => key);
  expect(missing(keys, all!.stdout)).toEqual([]);
  expect(missing(command.featured ?? [], brief!.stdout)).toEqual([]);
  expect(brief!.stdout).not.toContain("--auto-annotation");
});

test("a flag beats its variable, which beats the default", () => {
  const env = { RESTAMP_MAX_ROLLOUTS: "5", RESTAMP_DRY_RUN: "1", RESTAMP_NAMESPACES: "a, b" };
  expect(optionsOf([])).toMatchObject({ maxRollouts: 20, dryRun: false, namespaces: [] });
  expect(optionsOf([], env)).toMatchObject({ maxRollouts: 5, dryRun: true, namespaces: ["a", "b"] });
  expect(optionsOf(["--max-rollouts=7", "--dry-run", "false", "-n", "c", "-n", "d,e"], env)).toMatchObject({
    maxRollouts: 7,
    dryRun: false,
    namespaces: ["c", "d", "e"],
  });
});

describe("bad usage is one line that names its cause, and exit code 2", () => {
  test.for<[string[], RegExp, object?]>([
    [["reconcil"], /reconcile/],
    [["reconcile", "--dry-runn"], /--dry-runn.*--dry-run/],
    [["freeze", "--kustomize-arg=x"], /--kustomize-arg has no effect on freeze. It is for reconcile, run/],
    [["freeze", "--workload", "deploy/web"], /--workload has no effect on freeze/],
    [["status", "--git-token-file=secret"], /--git-token-file has no effect on status/],
    [["reconcile", "--dry-run=maybe"], /--dry-run: "maybe"/],
    [["reconcile", "--lock-timeout", "2 minutes"], /--lock-timeout: .*such as 90s/],
    [["reconcile", "--max-rollouts", "-1"], /--max-rollouts: "-1"/],
    [["reconcile", "--namespace-selector", "a in b"], /--namespace-selector: .*label selector/],
    [["reconcile", "-n", "../x"], /--namespaces: "..\/x"/],
    [["reconcile", "--output", "yaml"], /--output: .*table, json/],
    [["reconcile", "--window", "nightly"], /--window: .*such as/],
    [["reconcile", "--resources-to-ignore", "secrets,configmaps"], /--resources-to-ignore/],
    [["reconcile", "--key-file", "/no/such/key"], /--key-file: .*ENOENT/],
    [["reconcile", "--kubeconfig", "/no/such/file"], /--kubeconfig/],
    [["reconcile"], /RESTAMP_SETTLE: "soon"/, { RESTAMP_SETTLE: "soon" }],
  ])("%j", async ([args, cause, env]) => {
    const { code, stdout, stderr } = await restamp(args, { env: env as any });
    expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
    expect(stderr).toMatch(/^error: .*\n$/);
    expect(stderr).toMatch(cause);
  });
});

test("--log-format json makes an error a JSON line", async () => {
  const { stderr } = await restamp(["reconcile", "--kubeconfig", "/no/such/file", "--log-format", "json"]);
  expect(JSON.parse(stderr)).toMatchObject({ level: "error", msg: expect.stringContaining("--kubeconfig") });
});

describe("progress", () => {
  afterEach(() => void vi.useRealTimers());

  function watched(onTerminal: boolean) {
    vi.useFakeTimers();
    const seen: string[] = [];
    const progress = startProgress({ write: (text) => seen.push(String(text)) }, onTerminal);
    progress.report("reading pods", { info: (line) => seen.push(`info: ${line}`) } as any);
    return { seen, progress };
  }

  test("is silent on a short pass", () => {
    const { seen, progress } = watched(true);
    vi.advanceTimersByTime(500);
    progress.stop();
    vi.runAllTimers();
    expect(seen).toEqual([]);
  });

  test("is one line on a terminal, which gives way to a log line", () => {
    const { seen, progress } = watched(true);
    vi.advanceTimersByTime(750);
    progress.stderr.write("warn: x\n");
    expect(seen).toEqual(["\r\x1b[Kreading pods…", "\r\x1b[K", "warn: x\n"]);
  });

  test("is a log line now and then elsewhere", () => {
    const { seen } = watched(false);
    vi.advanceTimersByTime(11_000);
    expect(seen).toEqual(["info: reading pods", "info: reading pods"]);
  });
});

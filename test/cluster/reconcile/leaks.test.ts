import { createHash } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { fingerprintOf } from "../../../src/core/stamp/digest.ts";
import { deployment, secret } from "../../support/objects.ts";
import { answer, startProxy, to, truncate } from "../../support/proxy.ts";
import { restamp, start } from "../../support/restamp.ts";
import { eventually } from "../../support/sandbox.ts";
import { auto, web } from "../../support/scenario.ts";
import { serve } from "../../unit/repo/git/server.ts";
import { env as tools } from "../../unit/repo/manifests/folder.ts";
import { startReceiver } from "../../unit/telemetry/receiver.ts";
import { loopArgs } from "../runner/running.ts";
import { test } from "../strategies/git/fleet.ts";

const marker = "MARKER-7f3a9c51";
const values = ["1", "2", "3", "4", "5"].map((version) => `${marker}-${version}`);
const gitToken = `${marker}-token`;

/** The marker as text and in the encodings it travels in, and the hashes that a guess could be tested against. */
const traces = [
  marker,
  btoa(marker).slice(0, 16),
  btoa(`bot:${gitToken}`).slice(0, 20),
  Buffer.from(marker).toString("hex"),
  ...values.flatMap((value) => [
    fingerprintOf([["password", value]]).slice(0, 12),
    ...["hex", "base64url"].map((encoding: any) => createHash("sha256").update(value).digest(encoding).slice(0, 12)),
  ]),
];

// The Git server registers its clean-up with the current test, which vitest cannot identify among concurrent ones.
test.sequential(
  "a Secret's value and a Git token reach no output, log, Event, metric, alert, annotation or commit",
  async ({ ns, fleet, onTestFinished }) => {
    const [receiver, proxy] = await Promise.all([startReceiver(onTestFinished), startProxy(ns.cluster, ns.kubeconfig)]);
    onTestFinished(() => proxy.close());
    const workloads = [
      web({ envFrom: ["Secret/db"] }),
      deployment("lost", { annotations: auto, envFrom: ["Secret/db"] }),
    ];
    const db = (version: number) => secret("db", { password: values[version]! });
    // A client-side apply also copies the value into an annotation, which a metadata-only read then carries.
    const rotate = (version: number) => ns.kubectl(["apply", "-f", "-"], { input: JSON.stringify(db(version)) });
    await rotate(0);
    await ns.apply(...workloads);
    await Promise.all([
      fleet.start({ "cluster/apps.yaml": [fleet.placed(workloads[0]!)] }),
      ns.rolledOut("Deployment", "web"),
    ]);

    const seen: Record<string, string> = {};
    const env = { ...tools, ...receiver.env, RESTAMP_LOG_LEVEL: "trace", RESTAMP_GIT_TOKEN: gitToken };
    const run = async (name: string, ...args: string[]) => {
      const { stdout, stderr } = await restamp(args, { env, cwd: fleet.checkout });
      return (seen[name] = stdout + stderr);
    };
    const cluster = ["--kubeconfig", proxy.kubeconfig, "-n", ns.name, "--settle", "0s"];
    const [metricsFile, keyFile] = [join(fleet.top, "metrics.prom"), join(fleet.top, "key")];
    const telemetry = ["--pushgateway", receiver.url, "--metrics-file", metricsFile];
    expect(await run("adoption", "reconcile", ...cluster)).toContain("adopted");

    await rotate(1);
    expect(await run("status", "status", ...cluster, "-o", "json")).toContain("Secret/db");
    expect(await run("explain", "explain", "deployment/web", ...cluster)).toContain("password");
    proxy.intercept(to("GET", "/secrets/db"), truncate("end"));
    proxy.intercept(to("GET", "/secrets/db"), answer(200, { body: `{"data":{"password":${btoa(values[1]!)}}}` }));
    await run("garbled replies", "reconcile", ...cluster, "--dry-run");
    expect(await run("restart", "reconcile", ...cluster, ...telemetry, "--log-format", "json")).toContain("restarted");

    await rotate(2);
    expect(await run("webhook", "reconcile", ...cluster, "--webhook-url", receiver.url)).toContain("notified");

    await rotate(3);
    const git = async (login: string) => [
      "--git-repo",
      await serve(fleet.bare, login),
      "--git-username",
      "bot",
      ...fleet.flags.slice(2),
    ];
    expect(await run("refused token", "reconcile", ...cluster, ...(await git("bot:another")))).toContain("failed");
    expect(await run("write-back", "reconcile", ...cluster, ...(await git(`bot:${gitToken}`)))).toContain("committed");
    await fleet.sync();

    const stop = new AbortController();
    const loop = start(loopArgs({ name: ns.name, kubeconfig: proxy.kubeconfig }), { env, signal: stop.signal });
    await rotate(4);
    await eventually(() => expect(loop.output.stderr).toContain("web restarted"));
    seen.port = await (await fetch(`http://127.0.0.1:${/on port (\d+)/.exec(loop.output.stderr)![1]}/metrics`)).text();
    stop.abort();
    seen.loop = (await loop.done).stderr;
    seen.commits = await fleet.git("log", "--patch", "--format=raw");

    const [before, after, broken] = ["before", "after", "broken"].map((name) => join(fleet.top, `${name}.yaml`));
    const manifests = (version: number) =>
      [db(version), workloads[0]].map((each) => JSON.stringify(each)).join("\n---\n");
    await Promise.all([
      writeFile(keyFile, "0123456789abcdef"),
      writeFile(before!, manifests(0)),
      writeFile(after!, manifests(1)),
      writeFile(broken!, `apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n  password: "${marker}\n`),
    ]);
    expect(await run("diff", "diff", "--rendered", before!, after!, "-o", "markdown")).toContain("password");
    expect(await run("broken manifest", "stamp", broken!)).toContain("broken.yaml");
    await run("stamp", "stamp", after!, "--key-file", keyFile);
    seen.hash = /git-hash.*/.exec(await readFile(after!, "utf8"))![0].slice(0, 60);

    seen.metrics = await readFile(metricsFile, "utf8");
    seen.posts = JSON.stringify(receiver.posts);
    seen.requests = JSON.stringify(proxy.requests);
    for (const kind of ["Deployment", "ReplicaSet", "Pod", "Event", "Lease"])
      seen[kind] = JSON.stringify(await ns.list(kind));
    expect(seen.Event).toContain("Reloaded");
    expect(seen.posts).toContain("Reloaded");

    const leaksIn = (text: string) => traces.filter((trace) => text.includes(trace));
    expect(leaksIn(JSON.stringify(await ns.get("Secret", "db")))).not.toEqual([]);
    expect(Object.entries(seen).filter(([, text]) => leaksIn(text).length > 0)).toEqual([]);
  },
);

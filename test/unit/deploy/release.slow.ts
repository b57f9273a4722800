import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, inject, test } from "vitest";
import { parse } from "yaml";
import project from "../../../package.json" with { type: "json" };
import { inProject, readProjectFile } from "../../../scripts/files.ts";
import { run } from "../../support/control-plane/processes.ts";
import { scratchDirectory } from "../../support/control-plane/scratch.ts";
import { containerOf, find, parseObjects } from "./render.ts";

const { version } = project;
const image = "registry.example.com:5000/platform/restamp";
const digest = `sha256:${"ab".repeat(32)}`;
const out = scratchDirectory("restamp-release-test-");

const release = (...args) =>
  run(process.execPath, ["--import=tsx", "scripts/release/main.ts", "--out", out.path, ...args], {
    cwd: inProject("."),
  });
const read = (file) => readFileSync(join(out.path, file));
const imageIn = (yaml) => containerOf(find(parseObjects(yaml), "Deployment")).image;

afterAll(out.remove);

describe("a release", () => {
  beforeAll(() => release("--tag", `v${version}`, "--image", image, "--digest", digest), 120_000);

  test("has an npm package whose program and Helm plugin give the version", async () => {
    await run("tar", ["-xzf", `restamp-${version}.tgz`], { cwd: out.path });
    expect(await run(join(out.path, "package", project.bin.restamp), ["--version"])).toBe(`${version}\n`);
    expect(parse(String(read("package/manifests/helm-plugin/plugin.yaml"))).version).toBe(version);
    expect(String(read("package/LICENSE"))).toContain("Apache License");
  });

  test("has a chart of that version, which runs that version's image without a warning", async () => {
    const { helm } = inject("binaries");
    const chart = join(out.path, `restamp-chart-${version}.tgz`);
    expect(parse(await run(helm, ["show", "chart", chart]))).toMatchObject({ version, appVersion: version });
    const rendered = await run(helm, ["template", "restamp", chart]);
    expect(imageIn(rendered)).toBe(`${image}:${version}`);
    expect(rendered).not.toContain("WARNING");
  });

  test("has one manifest that starts with its namespace and pins the image", () => {
    const manifest = String(read("install.yaml"));
    expect(parseObjects(manifest)[0].kind).toBe("Namespace");
    expect(imageIn(manifest)).toBe(`${image}:${version}@${digest}`);
  });

  test("has an SBOM of that version, with the libraries and without the development tools", () => {
    const { packages } = JSON.parse(String(read(`restamp-${version}.spdx.json`)));
    const names = packages.map(({ name }) => name);
    expect(packages).toContainEqual(expect.objectContaining({ name: "restamp", versionInfo: version }));
    expect(names).toEqual(expect.arrayContaining(Object.keys(project.dependencies)));
    expect(names).not.toContain("vitest");
  });

  test("has a checksum for each of the four", () => {
    const lines = String(read("SHA256SUMS")).trim().split("\n");
    expect(lines).toHaveLength(4);
    for (const [sum, file] of lines.map((line) => line.split("  "))) {
      expect(createHash("sha256").update(read(file)).digest("hex"), file).toBe(sum);
    }
  });
});

test.concurrent.for([
  ["--tag", "v99.0.0", `package.json has the version ${version}`],
  ["--image", `${image}:latest`, "with no tag or digest"],
  ["--digest", "", "64 hex digits"],
])("a release refuses %s %j", async ([flag, value, message]) => {
  await expect(release(flag, value)).rejects.toThrow(message);
});

test("the lock file has the version of package.json", () => {
  expect(JSON.parse(readProjectFile("package-lock.json")).version).toBe(version);
});

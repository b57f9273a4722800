import { readdirSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { generatedNotice } from "../../../scripts/deploy/yaml.ts";
import { inProject, readProjectFile } from "../../../scripts/files.ts";
import { generatedFiles } from "../../../scripts/generate.ts";

const generated = generatedFiles();

test("every generated file is up to date", () => {
  for (const [path, text] of Object.entries(generated)) {
    expect.soft(readProjectFile(path), `${path} is stale: run \`npm run generate\``).toBe(text);
  }
});

test("no file that is no longer generated has been left behind", () => {
  const claimed = ["jobs", "manifests", "kustomize"]
    .flatMap((folder) => readdirSync(inProject(folder), { recursive: true }).map((name) => `${folder}/${name}`))
    .filter((path) => statSync(inProject(path)).isFile() && readProjectFile(path).includes(generatedNotice));
  expect(Object.keys(generated)).toEqual(expect.arrayContaining(claimed));
});

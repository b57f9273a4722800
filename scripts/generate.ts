import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { chartFiles } from "./deploy/chart.ts";
import { componentFiles } from "./deploy/components.ts";
import { installPage } from "./deploy/install-page.ts";
import { jobFiles } from "./deploy/jobs.ts";
import { manifestFiles } from "./deploy/manifests.ts";
import { type Files, inProject } from "./files.ts";
import { optionsPage } from "./options-page.ts";
import { versionedFiles } from "./release/version.ts";
import { rulesSchemaFile } from "./rules-schema.ts";

const generators: (() => Files)[] = [
  jobFiles,
  manifestFiles,
  componentFiles,
  chartFiles,
  installPage,
  optionsPage,
  rulesSchemaFile,
  versionedFiles,
];

/** Every committed file that is made from another source. A test fails when one is out of date. */
export function generatedFiles(): Files {
  return Object.fromEntries(generators.flatMap((generate) => Object.entries(generate())));
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [path, text] of Object.entries(generatedFiles())) {
    await mkdir(dirname(inProject(path)), { recursive: true });
    await writeFile(inProject(path), text);
  }
}

import { join } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import project from "../../package.json" with { type: "json" };
import { findBinaries } from "../../test/support/control-plane/binaries/find.ts";
import { readProjectFile } from "../files.ts";
import { generatedFiles } from "../generate.ts";
import { buildRelease, type Release } from "./artifacts.ts";

function accepting(isValid: (value: string) => boolean, advice: string): (value: string) => string {
  return (value) => {
    if (!isValid(value)) throw new InvalidArgumentError(advice);
    return value;
  };
}

const tag = accepting((value) => value === `v${project.version}`, `package.json has the version ${project.version}.`);
const repository = accepting(
  (value) => /^([a-z0-9.-]+:\d+\/)?[a-z0-9][a-z0-9._-]*(\/[a-z0-9][a-z0-9._-]*)*$/.test(value),
  "Give a repository in lower case, with no tag or digest.",
);
const digest = accepting((value) => /^sha256:[0-9a-f]{64}$/.test(value), "Give sha256: and 64 hex digits.");

const command = new Command("npm run release --")
  .description("Builds the npm package, the chart, the install manifest and the SBOM. It publishes nothing.")
  .option("--tag <TAG>", "the Git tag, which must match the version in package.json", tag)
  .option("--image <REPOSITORY>", "where the chart and the manifest find the image", repository, project.name)
  .option("--digest <DIGEST>", "pins the image in the manifest", digest)
  .option("--out <DIR>", "where the files go", "release")
  .parse();

const stale = Object.entries(generatedFiles()).find(([path, text]) => readProjectFile(path) !== text);
if (stale) command.error(`error: ${stale[0]} is out of date. Run \`npm run generate\` and commit the result.`);

const release = command.opts<Release>();
for (const file of await buildRelease(release, await findBinaries())) console.log(join(release.out, file));

import { createHash } from "node:crypto";
import { cp, mkdir, readFile, realpath, writeFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { parseDocument, stringify } from "yaml";
import project from "../../package.json" with { type: "json" };
import type { Binaries } from "../../test/support/control-plane/binaries/components.ts";
import { run } from "../../test/support/control-plane/processes.ts";
import { scratchDirectory } from "../../test/support/control-plane/scratch.ts";
import { inProject } from "../files.ts";

export interface Release {
  /** The image's repository. Its tag is the version. */
  image: string;
  /** Pins the image in the install manifest. */
  digest?: string | undefined;
  out: string;
}

interface Build extends Release {
  binaries: Binaries;
  /** An empty folder for this artifact alone. */
  scratch: string;
}

const { name, version } = project;
const packedName = `${name}-${version}.tgz`;

const artifacts: Record<string, (build: Build) => Promise<string | Buffer>> = {
  [packedName]: npmPackage,
  [`${name}-chart-${version}.tgz`]: chart,
  "install.yaml": installManifest,
  [`${name}-${version}.spdx.json`]: sbom,
};

/** Writes every file of a release, with their checksums, and returns their names. */
export async function buildRelease(release: Release, binaries: Binaries): Promise<string[]> {
  await mkdir(release.out, { recursive: true });
  let checksums = "";
  for (const [file, build] of Object.entries(artifacts)) {
    const scratch = scratchDirectory("restamp-release-");
    const content = await build({ ...release, binaries, scratch: scratch.path }).finally(() => scratch.remove());
    await writeFile(join(release.out, file), content);
    checksums += `${createHash("sha256").update(content).digest("hex")}  ${file}\n`;
  }
  await writeFile(join(release.out, "SHA256SUMS"), checksums);
  return [...Object.keys(artifacts), "SHA256SUMS"];
}

async function npmPackage({ scratch }: Build): Promise<Buffer> {
  await run("npm", ["pack", "--pack-destination", scratch], { cwd: inProject(".") });
  return readFile(join(scratch, packedName));
}

/** The chart gets no digest, since a digest would win over the `image.tag` that a user sets. */
async function chart({ image, binaries, scratch }: Build): Promise<Buffer> {
  const folder = join(scratch, name);
  await cp(inProject("manifests/chart"), folder, { recursive: true });
  await cp(inProject("LICENSE"), join(folder, "LICENSE"));
  const values = parseDocument(await readFile(join(folder, "values.yaml"), "utf8"));
  values.setIn(["image", "repository"], image);
  await writeFile(join(folder, "values.yaml"), values.toString({ lineWidth: 0 }));
  await run(binaries.helm, ["package", folder, "--destination", scratch]);
  return readFile(join(scratch, packedName));
}

async function installManifest({ image, digest, binaries, scratch }: Build): Promise<string> {
  const kustomization = {
    // Kustomize refuses an absolute path here.
    resources: [relative(await realpath(scratch), inProject("kustomize/overlays/loop"))],
    images: [{ name, newName: image, newTag: version, digest }],
  };
  await writeFile(join(scratch, "kustomization.yaml"), stringify(kustomization));
  return run(binaries.kustomize, ["build", scratch]);
}

/** A scanner cannot see the libraries inside the bundle, so their list comes from the lock file. */
async function sbom({ scratch }: Build): Promise<string> {
  // `npm sbom --omit=dev` also omits a library that a development tool shares, such as yaml. Pruning the lock does not.
  await writeFile(join(scratch, "package.json"), JSON.stringify({ ...project, devDependencies: {}, scripts: {} }));
  await cp(inProject("package-lock.json"), join(scratch, "package-lock.json"));
  await run("npm", ["prune", "--package-lock-only", "--offline", "--no-audit"], { cwd: scratch });
  return run("npm", ["sbom", "--package-lock-only", "--sbom-format=spdx", "--sbom-type=application"], { cwd: scratch });
}

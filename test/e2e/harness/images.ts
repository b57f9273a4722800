import { createHash } from "node:crypto";
import { existsSync, realpathSync } from "node:fs";
import { copyFile, cp, mkdir, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import project from "../../../package.json" with { type: "json" };
import { cacheDirectory } from "../../support/control-plane/binaries/cache.ts";
import { run } from "../../support/control-plane/processes.ts";
import { scratchDirectory } from "../../support/control-plane/scratch.ts";
import { isolated } from "./isolation.ts";
import { root } from "./target.ts";

// No registry is asked for anything. The Dockerfile's base images are replaced by stand-ins made on this machine.

/** The name in the shipped manifests. */
export const restampImage = `restamp:${project.version}`;
/** Runs the test app, and serves as the pause image. Another cluster pulls the real one. */
export const busyboxImage = "busybox:1.36";

export const nginxImage = "nginx:1.22";

const debianRelease = "bookworm";
const storage = join(cacheDirectory(process.env), "images");

/** Builds both images of the project's Dockerfile, and writes each to its archive. Unchanged layers come from the cache. */
export async function buildRestampImages(archive: string, gitArchive: string, kustomize: string): Promise<void> {
  const [DISTROLESS_IMAGE, NODE_IMAGE, KUSTOMIZE_IMAGE] = await Promise.all([
    distrolessStandIn(),
    nodeStandIn(),
    kustomizeStandIn(kustomize),
  ]);
  const bases = Object.entries({ DISTROLESS_IMAGE, NODE_IMAGE, KUSTOMIZE_IMAGE });
  // An interrupted build leaves its working containers behind.
  await buildah("rm", "--all");
  const scratch = scratchDirectory("restamp-build-");
  const idFile = join(scratch.path, "id");
  const mounts = await npmMounts(scratch.path);
  const build = async (...flags: string[]): Promise<string> => {
    await buildah(
      ...["build", "--layers", "--pull-never", "--isolation=chroot", "--format=docker", `--iidfile=${idFile}`],
      ...bases.map(([name, image]) => `--build-arg=${name}=${image}`),
      ...[...mounts, ...flags, root],
    );
    return (await readFile(idFile, "utf8")).replace("sha256:", "");
  };
  await save(await build(), archive, restampImage);
  await save(await build("--target=git"), gitArchive, `${restampImage}-git`);
  scratch.remove();
}

export async function buildBusyboxImage(archive: string): Promise<void> {
  const program = "/bin/busybox";
  const pause = JSON.stringify(["sh", "-c", "trap exit TERM; sleep 86400 & wait"]);
  const image = await standIn("busybox", await readFile(program), [`CMD ${pause}`], async (files) => {
    await mkdir(join(files, "bin"));
    await copyFile(program, join(files, program));
    const applets = (await run(program, ["--list"])).split("\n").filter((name) => name && name !== "busybox");
    await Promise.all(applets.map((name) => symlink("busybox", join(files, "bin", name))));
  });
  await save(image, archive, busyboxImage);
}

/** Debian's nginx, with the shell and the `sha256sum` that the official image has too. */
export async function buildNginxImage(archive: string): Promise<void> {
  const image = await standIn("nginx", debianRelease, [], async (files) => {
    const only = ["--variant=extract", "--include=nginx,dash,coreutils"];
    await runIsolated(["mmdebstrap", "--mode=root", ...only, debianRelease, files]);
  });
  await save(image, archive, nginxImage);
}

/** Like the distroless Node image: Debian's C and C++ libraries, time zones and this machine's node, with no shell. */
function distrolessStandIn(): Promise<string> {
  const packages = "libstdc++6,libgomp1,libssl3,netbase,tzdata";
  const instructions = ['ENTRYPOINT ["/nodejs/bin/node"]'];
  return standIn("distroless", debianRelease + packages + process.version, instructions, async (files) => {
    await runIsolated([
      "mmdebstrap",
      "--mode=root",
      "--variant=extract",
      `--include=${packages}`,
      debianRelease,
      files,
    ]);
    // The real base leaves out the tools that these packages depend on for their installation.
    for (const folder of ["bin", "sbin", "usr/bin", "usr/sbin"]) {
      await rm(join(files, folder), { recursive: true, force: true });
    }
    await cp(realpathSync(process.execPath), join(files, "nodejs/bin/node"));
  });
}

/** Like Node's official slim image: a minimal Debian, a user with uid 1000, and this machine's node and npm. */
function nodeStandIn(): Promise<string> {
  return standIn("node", debianRelease + process.version, [], async (files) => {
    const slim = ["man", "doc", "locale"].map((name) => `--dpkgopt=path-exclude=/usr/share/${name}/*`);
    await runIsolated(["mmdebstrap", "--variant=minbase", "--mode=root", ...slim, debianRelease, files]);
    await copyFile(process.execPath, join(files, "usr/local/bin/node"));
    await cp(await npmDirectory(), join(files, "usr/local/lib/node_modules/npm"), { recursive: true });
    await symlink("../lib/node_modules/npm/bin/npm-cli.js", join(files, "usr/local/bin/npm"));
    await run("chroot", [files, "/usr/sbin/useradd", "--uid=1000", "node"]);
    await run("chroot", [files, "/usr/local/bin/node", "--version"]).catch((cause) => {
      throw new Error(`${process.execPath} does not run on plain Debian. Use Node's official build.`, { cause });
    });
  });
}

async function kustomizeStandIn(program: string): Promise<string> {
  return standIn("kustomize", await readFile(program), [], async (files) => {
    await mkdir(join(files, "app"));
    await copyFile(program, join(files, "app/kustomize"));
  });
}

/** An image of the files that `fill` writes, made once for each `version`. Returns its name. */
async function standIn(
  name: string,
  version: string | Buffer,
  instructions: string[],
  fill: (directory: string) => Promise<void>,
): Promise<string> {
  const tag = createHash("sha256").update(version).update(instructions.join()).digest("hex").slice(0, 12);
  const image = `localhost/${name}-stand-in:${tag}`;
  if ((await buildah("images", "--format={{.Name}}:{{.Tag}}")).split("\n").includes(image)) return image;

  console.error(`Making a stand-in for the ${name} image in ${storage}`);
  const scratch = scratchDirectory("restamp-stand-in-");
  const files = join(scratch.path, "files");
  await mkdir(files);
  await fill(files);
  const path = "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
  await writeFile(join(scratch.path, "Dockerfile"), ["FROM scratch", "COPY files /", path, ...instructions].join("\n"));
  await buildah("build", "--isolation=chroot", "--format=docker", `--tag=${image}`, scratch.path);
  scratch.remove();
  return image;
}

/** Lends the build this machine's npm registry, cache and extra certificates. None of them ends up in the image. */
async function npmMounts(directory: string): Promise<string[]> {
  const [registry, cache] = await Promise.all([npmSetting("registry"), npmSetting("cache")]);
  const certificates = process.env.NODE_EXTRA_CA_CERTS;
  const settings = [`registry=${registry}`, "cache=/run/npm-cache", "prefer-offline=true", "update-notifier=false"];
  if (certificates && existsSync(certificates)) settings.push("cafile=/run/npm-ca.pem");
  await mkdir(cache, { recursive: true });
  await writeFile(join(directory, "npmrc"), settings.join("\n"));
  return [
    `--volume=${join(directory, "npmrc")}:/root/.npmrc:ro`,
    `--volume=${cache}:/run/npm-cache`,
    ...(certificates && existsSync(certificates) ? [`--volume=${resolve(certificates)}:/run/npm-ca.pem:ro`] : []),
  ];
}

async function npmSetting(name: string): Promise<string> {
  return (await run("npm", ["config", "get", name], { cwd: root })).trim();
}

async function npmDirectory(): Promise<string> {
  return dirname(dirname(realpathSync((await run("sh", ["-c", "command -v npm"])).trim())));
}

async function save(image: string, archive: string, name: string): Promise<void> {
  await buildah("push", image, `docker-archive:${archive}:docker.io/library/${name}`);
}

/** Runs that share the cache take turns at it, since they cannot see each other's mounts. */
async function buildah(...args: string[]): Promise<string> {
  await mkdir(storage, { recursive: true });
  const store = [`--root=${storage}/layers`, `--runroot=${storage}/run`, "--storage-driver=overlay"];
  return runIsolated(["flock", join(storage, "lock"), "buildah", ...store, ...args]);
}

function runIsolated(command: string[]): Promise<string> {
  const [program, ...args] = isolated([], command);
  return run(program!, args);
}

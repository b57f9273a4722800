import { createHash } from "node:crypto";
import { chmod, mkdir, rename, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { run } from "../processes.ts";
import type { Installer } from "./cache.ts";
import type { BinaryName } from "./components.ts";

export interface ReleaseOptions {
  platform?: string;
  arch?: string;
  /** A server to ask instead of the projects' own, which has each file at `MIRROR/HOST/PATH`. */
  mirror?: string;
}

interface Release {
  url: string;
  /** Either the bare SHA-256, or lines as `sha256sum` prints them. */
  checksums: string;
  /** The program's path inside the download, if that is a tarball. */
  member?: string;
}

const goArchitectures: Record<string, string> = { x64: "amd64", arm64: "arm64" };
const downloadTimeoutMs = 10 * 60_000;

function releasesFor(arch: string): Record<BinaryName, Release> {
  const kubernetes = (program: string): Release => {
    const url = `https://dl.k8s.io/release/v1.34.3/bin/linux/${arch}/${program}`;
    return { url, checksums: `${url}.sha256` };
  };
  // Newer than conda-forge's etcd, whose line refuses to start on arm64.
  const etcd = "https://github.com/etcd-io/etcd/releases/download/v3.6.4";
  const kustomize = "https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv5.8.1";
  const helm = `https://get.helm.sh/helm-v4.2.0-linux-${arch}.tar.gz`;
  return {
    etcd: {
      url: `${etcd}/etcd-v3.6.4-linux-${arch}.tar.gz`,
      checksums: `${etcd}/SHA256SUMS`,
      member: `etcd-v3.6.4-linux-${arch}/etcd`,
    },
    "kube-apiserver": kubernetes("kube-apiserver"),
    "kube-controller-manager": kubernetes("kube-controller-manager"),
    kubectl: kubernetes("kubectl"),
    kustomize: {
      url: `${kustomize}/kustomize_v5.8.1_linux_${arch}.tar.gz`,
      checksums: `${kustomize}/checksums.txt`,
      member: "kustomize",
    },
    helm: { url: helm, checksums: `${helm}.sha256sum`, member: `linux-${arch}/helm` },
  };
}

/** None but on Linux, the only system that Kubernetes publishes its servers for. */
export function releaseInstallers(options: ReleaseOptions = {}): Installer[] {
  const { platform = process.platform, arch = process.arch, mirror } = options;
  const goArch = goArchitectures[arch];
  if (platform !== "linux" || goArch === undefined) return [];

  const install: Installer["install"] = async (components, directory) => {
    const [bin, unpacked] = [join(directory, "bin"), join(directory, "unpacked")];
    await Promise.all([mkdir(bin), mkdir(unpacked)]);
    for (const program of components.flatMap(({ programs }) => programs)) {
      const release = releasesFor(goArch)[program];
      const file = join(unpacked, "download");
      await writeFile(file, await verifiedDownload(release, mirror));
      if (release.member) await run("tar", ["-xzf", file, "--no-same-owner", "-C", unpacked, release.member]);
      await rename(release.member ? join(unpacked, release.member) : file, join(bin, program));
      await chmod(join(bin, program), 0o755);
    }
    await rm(unpacked, { recursive: true });
    return bin;
  };
  return [{ name: "the projects' official releases", install }];
}

async function verifiedDownload({ url, checksums }: Release, mirror: string | undefined): Promise<Buffer> {
  const file = basename(url);
  const lines = (await download(checksums, mirror)).toString().trim().split("\n");
  const [expected] = lines.map((line) => line.trim().split(/\s+\*?/)).find(([, name = file]) => name === file) ?? [];
  if (!expected) throw new Error(`${checksums} has no checksum for ${file}`);

  const content = await download(url, mirror);
  const actual = createHash("sha256").update(content).digest("hex");
  if (actual !== expected) throw new Error(`${url} has the SHA-256 ${actual}, not the published ${expected}`);
  return content;
}

async function download(url: string, mirror: string | undefined): Promise<Buffer> {
  try {
    const source = mirror === undefined ? url : url.replace("https:/", mirror);
    const response = await fetch(source, { signal: AbortSignal.timeout(downloadTimeoutMs) });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (error) {
    // All that `fetch` itself says is "fetch failed".
    const { message, code } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
    throw new Error(`cannot download ${url}: ${message || code}`, { cause: error });
  }
}

import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Binaries } from "../../support/control-plane/binaries/components.ts";
import { directoryWith, pathDirectories } from "../../support/control-plane/binaries/search.ts";
import { run } from "../../support/control-plane/processes.ts";
import { findPrometheus } from "../../support/prometheus.ts";
import { isolated } from "./isolation.ts";

export interface NodePrograms {
  kubelet: string;
  scheduler: string;
  /** The directory of the CNI plugins. */
  cni: string;
}

const cniDirectory = (): string | undefined =>
  directoryWith(["bridge", "host-local", "loopback"], ["/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin"]);
const onPath = (program: string): boolean => directoryWith([program], pathDirectories(process.env)) !== undefined;
const succeeds = ([program, ...args]: string[]): Promise<boolean> => run(program!, args).then(Boolean, () => false);

/** Debian's packages, each with the test of whether this machine has what it brings. */
const packages: Record<string, () => boolean | Promise<boolean>> = {
  containerd: () => onPath("containerd") && onPath("ctr"),
  runc: () => onPath("runc"),
  "containernetworking-plugins": () => cniDirectory() !== undefined,
  iproute2: () => onPath("ip"),
  // ldd fails on a static program, and only that kind runs in an image with no libraries.
  "busybox-static": async () => existsSync("/bin/busybox") && !(await succeeds(["ldd", "/bin/busybox"])),
  buildah: () => onPath("buildah"),
  mmdebstrap: () => onPath("mmdebstrap"),
  "debian-archive-keyring": () => existsSync("/usr/share/keyrings/debian-archive-keyring.gpg"),
};

/** Installs what a node and the image's build need, or throws and says what this machine lacks. */
export async function prepareHost(): Promise<void> {
  if (process.platform !== "linux") throw cannotRun(`it needs Linux, and this is ${process.platform}`);
  if (process.getuid!() !== 0) throw cannotRun('it needs root. Try `sudo env "PATH=$PATH" npm run test:e2e`');
  const [program, ...args] = isolated(["--net", "--uts", "--ipc"], ["true"]);
  await run(program!, args).catch((error) => {
    throw cannotRun(`it needs util-linux and the right to make namespaces (${error.message})`);
  });

  const wanted = await missingPackages();
  if (wanted.length > 0 && onPath("apt-get")) {
    console.error(`Installing ${wanted.join(", ")} with apt-get`);
    const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
    const apt = (...rest: string[]): Promise<string> => run("apt-get", ["-oDPkg::Lock::Timeout=300", ...rest], { env });
    // One unreachable source fails the update, though the others may have the packages.
    await apt("update").catch((error) => console.error(error.message));
    await apt("install", "--yes", "--no-install-recommends", ...wanted);
  }
  const missing = await missingPackages();
  if (missing.length > 0) throw cannotRun(`it needs the programs of Debian's packages ${missing.join(", ")}`);
  // The node has no way out to fetch it.
  await findPrometheus("prometheus");
  if (!(await hasOverlay())) throw cannotRun("it needs a kernel with the overlay file system");
}

/** Every distribution of the API server has these beside it, except the one for envtest. */
export function findNodePrograms(binaries: Binaries): NodePrograms {
  const places = [dirname(binaries["kube-apiserver"]), ...pathDirectories(process.env)];
  const home = directoryWith(["kubelet", "kube-scheduler"], places);
  if (!home) throw cannotRun(`it needs kubelet and kube-scheduler, on PATH or in ${places[0]}`);
  return { kubelet: join(home, "kubelet"), scheduler: join(home, "kube-scheduler"), cni: cniDirectory()! };
}

async function missingPackages(): Promise<string[]> {
  const present = await Promise.all(Object.values(packages).map((isPresent) => isPresent()));
  return Object.keys(packages).filter((_, index) => !present[index]);
}

async function hasOverlay(): Promise<boolean> {
  const isLoaded = (await readFile("/proc/filesystems", "utf8")).includes("overlay");
  return isLoaded || succeeds(["modinfo", "overlay"]);
}

function cannotRun(reason: string): Error {
  return new Error(`This machine cannot run a node: ${reason}.\nTo test on a throwaway cluster, set E2E_KUBECONFIG.`);
}

import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, delimiter, dirname, join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { findBinaries } from "../../support/control-plane/binaries/find.ts";
import { run } from "../../support/control-plane/processes.ts";
import { scratchDirectory } from "../../support/control-plane/scratch.ts";

const programs = ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "kustomize", "helm"];
const kubernetes = "/dl.k8s.io/release/v1.34.3/bin/linux/amd64";
const etcd = "/github.com/etcd-io/etcd/releases/download/v3.6.4";
const kustomize = "/github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv5.8.1";
const helm = "/get.helm.sh/helm-v4.2.0-linux-amd64.tar.gz";

const script = (words) => `#!/bin/sh\necho ${words}\n`;
const sha256 = (content) => createHash("sha256").update(content).digest("hex");

function writeProgram(path, content = script(basename(path))) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode: 0o755 });
}

/** Small scripts, laid out as each project lays out its release. */
const published = new Map();

beforeAll(async () => {
  const scratch = scratchDirectory("restamp-releases-");
  const publishTarball = async (path, member, checksums) => {
    writeProgram(join(scratch.path, member));
    await run("tar", ["-czf", "out.tar.gz", member], { cwd: scratch.path });
    const content = readFileSync(join(scratch.path, "out.tar.gz"));
    published.set(path, content);
    published.set(checksums, `${sha256("")}  ${basename(path)}.sbom\n${sha256(content)}  ${basename(path)}\n`);
  };
  await publishTarball(`${etcd}/etcd-v3.6.4-linux-amd64.tar.gz`, "etcd-v3.6.4-linux-amd64/etcd", `${etcd}/SHA256SUMS`);
  await publishTarball(`${kustomize}/kustomize_v5.8.1_linux_amd64.tar.gz`, "kustomize", `${kustomize}/checksums.txt`);
  await publishTarball(helm, "linux-amd64/helm", `${helm}.sha256sum`);
  for (const program of programs.filter((name) => name.startsWith("kube"))) {
    published.set(`${kubernetes}/${program}`, script(program));
    published.set(`${kubernetes}/${program}.sha256`, sha256(script(program)));
  }
  scratch.remove();
});

/** An empty home and PATH, and a loopback mirror that every search from it is bound to. */
async function machine({ platform = "linux" } = {}) {
  const { path: home, remove } = scratchDirectory("restamp-home-");
  const files = new Map(published);
  const asked = [];
  const server = createServer(({ url }, response) => {
    asked.push(url);
    response.writeHead(files.has(url) ? 200 : 404).end(files.get(url));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
    remove();
  });

  const env = {
    HOME: home,
    KUBEBUILDER_ASSETS: join(home, "assets"),
    PATH: [join(home, "early"), join(home, "late")].join(delimiter),
  };
  const releases = { platform, arch: "x64", mirror: `http://127.0.0.1:${(server.address() as any).port}` };
  return {
    home,
    files,
    asked,
    cache: join(home, ".cache", "restamp"),
    put: (directory, ...names) => names.forEach((name) => writeProgram(join(home, directory, name))),
    find: () => findBinaries({ env, releases, report: () => {} }),
  };
}

test("KUBEBUILDER_ASSETS wins over PATH, and PATH over the cache", async () => {
  const { home, cache, put, find } = await machine();
  await find();
  put("assets", "etcd");
  put("early", "etcd", "kubectl");
  put("late", "kubectl", "helm");

  expect(await find()).toMatchObject({
    etcd: join(home, "assets/etcd"),
    kubectl: join(home, "early/kubectl"),
    helm: join(home, "late/helm"),
    kustomize: join(cache, "kustomize-5.8/kustomize"),
  });
});

test("the API server and the controller manager come from one directory, so that their versions match", async () => {
  const { home, put, find } = await machine();
  put("assets", "kube-apiserver");
  put("late", ...programs);

  expect((await find())["kube-apiserver"]).toBe(join(home, "late/kube-apiserver"));
});

test("with no conda tool, the official releases are installed once, and run", async () => {
  const { asked, find } = await machine();
  const binaries = await find();

  for (const program of programs) expect(await run(binaries[program], [])).toBe(`${program}\n`);
  expect(await find()).toEqual(binaries);
  expect(asked.toSorted()).toEqual([...published.keys()].toSorted());
});

test("only what is missing is downloaded", async () => {
  const { asked, put, find } = await machine();
  put("late", ...programs.filter((name) => name !== "helm"));
  await find();

  expect(asked).toEqual([`${helm}.sha256sum`, helm]);
});

test("two runs at once leave one install", async () => {
  const { cache, find } = await machine();
  const [first, second] = await Promise.all([find(), find()]);

  expect(first).toEqual(second);
  expect(readdirSync(cache).filter((name) => name.startsWith("install-"))).toHaveLength(1);
});

test("a cache whose programs were cleaned away is filled again", async () => {
  const { find } = await machine();
  rmSync(dirname(realpathSync((await find()).etcd)), { recursive: true });

  expect(await run((await find()).etcd, [])).toBe("etcd\n");
});

test.for([
  ["an altered program", `${kubernetes}/kubectl`, script("altered"), /kubectl has the SHA-256 \w+, not the published/],
  ["an altered tarball", helm, "altered", /amd64.tar.gz has the SHA-256 \w+, not the published/],
  ["a checksum list without the file", `${etcd}/SHA256SUMS`, `${sha256("")}  other\n`, /no checksum for etcd-v/],
  ["an empty checksum", `${kubernetes}/kubectl.sha256`, "", /has no checksum for kubectl/],
  ["a missing checksum", `${helm}.sha256sum`, undefined, /cannot download https:\S+sha256sum: HTTP 404/],
  ["a missing file", helm, undefined, /cannot download https:\S+tar.gz: HTTP 404/],
])("%s installs nothing", async ([, path, content, message]) => {
  const { cache, files, find } = await machine();
  if (content === undefined) files.delete(path);
  else files.set(path, content);

  await expect(find()).rejects.toThrow(message);
  expect(readdirSync(cache)).toEqual([]);
});

test("when all fails, the message says what to install, how, and what went wrong", async () => {
  const { files, put, find } = await machine();
  put("late", "etcd", "kubectl", "kustomize");
  files.clear();

  expect((await find().catch((error) => error)).message.split("\n")).toEqual([
    "The local control plane needs kube-apiserver and kube-controller-manager 1.34, helm 4.2.",
    "Put them in one directory, and add it to PATH or name it in KUBEBUILDER_ASSETS. With micromamba:",
    "  micromamba create --yes --quiet --prefix ~/restamp-tools --override-channels --channel conda-forge kubernetes-server=1.34 kubernetes-helm=4.2",
    "  export KUBEBUILDER_ASSETS=~/restamp-tools/bin",
    `Installing from the projects' official releases failed: cannot download https:/${kubernetes}/kube-apiserver.sha256: HTTP 404`,
  ]);
});

test("off Linux nothing is downloaded, and the message says what to install", async () => {
  const { asked, find } = await machine({ platform: "darwin" });

  await expect(find()).rejects.toThrow("The local control plane needs etcd 3.4, ");
  expect(asked).toEqual([]);
});

test("each conda tool is tried in turn, and then nothing is downloaded", async () => {
  const { home, asked, find } = await machine();
  writeProgram(join(home, "late/micromamba"), "#!/bin/sh\necho no network >&2; exit 1\n");
  writeProgram(join(home, "late/conda"), script("done"));

  await expect(find()).rejects.toThrow(/with micromamba failed: .*no network\n.*with conda failed: it did not provide/);
  expect(asked).toEqual([]);
});

import { chmodSync, statSync } from "node:fs";
import { delimiter, join } from "node:path";
import { describe, expect, test } from "vitest";
import { commitInCheckout, pushFromCheckout } from "../../../../src/repo/git/checkout.ts";
import { publish } from "../../../../src/repo/git/clone.ts";
import { git as runGit, usernameHint } from "../../../../src/repo/git/run.ts";
import { env, folder, read, write } from "../manifests/folder.ts";
import { clone, commit, git, pushFiles, remote, repository, subjects } from "./repository.ts";
import { serve } from "./server.ts";

/** Copies `config` to `copy`, so the result shows which commit the edit saw. */
function copying(meanwhile = () => {}) {
  let runs = 0;
  return async (top) => {
    if (++runs === 1) meanwhile();
    const changed = read(top, "copy") !== read(top, "config");
    write(top, { copy: read(top, "config") });
    return { files: changed ? [join(top, "copy")] : [], message: "Copy", result: runs };
  };
}

function script(top, name, body) {
  write(top, { [name]: `#!/bin/sh\n${body}\n` });
  chmodSync(join(top, name), 0o755);
}

const files = { config: "1", copy: "0" };
const to = (url, more = {}) => ({ url, env, credentials: {}, ...more });

describe("a Git command", () => {
  const fake = (body) => {
    const top = folder({ held: "" });
    script(top, "git", body);
    return { folder: top, env: { PATH: [top, env.PATH].join(delimiter) } };
  };

  test("gives all of its output, however long after the exit that is read", async () => {
    expect(await runGit(fake("(sleep 0.3; echo late) &"), ["rev-parse"])).toBe("late\n");
  });

  test("does not wait for a process that it leaves behind", async () => {
    const lingering = fake("echo done; while [ -e held ]; do sleep 0.2; done >/dev/null &");
    expect(await runGit(lingering, ["commit"])).toBe("done\n");
  });
});

test("a commit that a hook refuses says where the edits are", async () => {
  const top = repository(files);
  script(top, ".git/hooks/pre-commit", "echo not today; exit 1");
  await expect(commitInCheckout({ folder: top, env }, copying())).rejects.toThrow(/not today; .*commit them yourself/);
});

describe("publishing from a temporary clone", () => {
  test("pushes one commit to the default branch, and none when nothing changed", async () => {
    const { bare } = remote(files);
    expect((await publish(to(bare), copying())).commit).toBe(git(bare, "rev-parse", "main"));
    expect(await publish(to(bare), copying())).toEqual({ result: 1 });
    expect(git(bare, "log", "--format=%an: %s")).toBe("Restamp: Copy\nTest: Start");
  });

  test("edits again on top of a competing push", async () => {
    const { bare, checkout } = remote(files);
    const { result } = await publish(
      to(bare, { branch: "main" }),
      copying(() => pushFiles(checkout, { config: "2" }, "Compete")),
    );
    expect([result, git(bare, "show", "main:copy")]).toEqual([2, "2"]);
    expect(subjects(bare)).toEqual(["Copy", "Compete", "Start"]);
  });

  test("adds to a side branch without rewriting it, and edits what the main branch has now", async () => {
    const { bare, checkout } = remote(files);
    const origin = to(bare, { branch: "main", pushBranch: "review" });
    await publish(origin, copying());
    expect((await publish(origin, copying())).commit).toBeUndefined();
    pushFiles(checkout, { config: "2" });
    await publish(origin, copying());
    expect(subjects(bare, "review")).toEqual(["Copy", "Merge main into review", "Copy", "Start"]);
    expect([git(bare, "show", "review:copy"), git(bare, "show", "main:copy")]).toEqual(["2", "0"]);
  });

  test("gives up at once on a protected branch, with the server's reason", async () => {
    const { bare } = remote(files);
    script(bare, "hooks/pre-receive", "echo >>tries; echo 'main is protected' >&2; exit 1");
    await expect(publish(to(bare), copying())).rejects.toThrow(/^git push: .*main is protected.*$/);
    expect(read(bare, "tries")).toBe("\n");
  });

  test.each([
    [{ branch: "nope" }, "couldn't find remote ref refs/heads/nope"],
    [{ branch: "a:b" }, '"a:b" is not a valid branch name'],
    [{ env: { PATH: "/nowhere" } }, "git is not installed"],
  ])("names the cause for %j", async (more, message) => {
    await expect(publish(to(remote(files).bare, more), copying())).rejects.toThrow(message);
  });
});

describe("credentials", () => {
  const token = "s3cr3t/t@ken";

  /** A `git` that notes its arguments and environment, and then runs the real one. */
  function watched() {
    const bin = folder();
    script(bin, "git", `{ echo "$@"; env; } >>${bin}/seen; PATH='${env.PATH}' exec git "$@"`);
    return {
      env: { ...env, PATH: bin + delimiter + env.PATH, RESTAMP_GIT_TOKEN: token },
      seen: () => read(bin, "seen"),
    };
  }

  test.each([
    ["a file", (url) => [url, { username: "bot", tokenFile: join(folder({ token: `${token}\n` }), "token") }]],
    ["the environment", (url) => [url, { username: "bot", token }]],
    ["the URL", (url) => [url.replace("//", `//bot:${encodeURIComponent(token)}@`), {}]],
  ])("from %s reach the server, and no argument list or environment", async (_, given) => {
    const [{ bare }, { env, seen }] = [remote(files), watched()];
    const [url, credentials] = given(await serve(bare, `bot:${token}`));
    await publish({ url, credentials, env, branch: "main" }, copying());
    expect(subjects(bare)).toEqual(["Copy", "Start"]);
    expect(seen()).toContain("push --porcelain");
    expect(seen()).not.toContain("s3cr3t");
  });

  test("that are wrong or missing fail in one line that does not hold them", async () => {
    const url = await serve(remote(files).bare, "bot:right");
    await expect(publish(to(url.replace("//", "//bot:s3cr3t@")), copying())).rejects.toThrow(
      /^git ls-remote: Authentication failed for 'http:..127[^@\n]*$/,
    );
    await expect(publish(to(url), copying())).rejects.toThrow("set --git-token-file or RESTAMP_GIT_TOKEN");
    await expect(publish(to(url, { credentials: { tokenFile: "s3cr3t" } }), copying())).rejects.toThrow(
      /^--git-token-file: cannot read the file \(ENOENT\)$/,
    );
  });

  test("for SSH are a private, well-formed copy of the key, with strict host checking", async () => {
    const [{ bare }, bin] = [remote(files), folder({ key: "KEY\r\nBODY", hosts: "host key" })];
    // It stands in for ssh: notes what it was given, and runs the remote command here.
    script(bin, "ssh", `echo "$@" >${bin}/args; cp -p "$4" ${bin}/copy; for last; do :; done; exec sh -c "$last"`);
    const credentials = { sshKeyFile: join(bin, "key"), knownHostsFile: join(bin, "hosts") };
    await publish(
      { url: `git@localhost:${bare}`, credentials, env: { ...env, PATH: bin + delimiter + env.PATH } },
      copying(),
    );
    expect(subjects(bare)).toEqual(["Copy", "Start"]);
    expect([read(bin, "copy"), statSync(join(bin, "copy")).mode & 0o777]).toEqual(["KEY\nBODY\n", 0o600]);
    expect(read(bin, "args")).toContain(`UserKnownHostsFile="${bin}/hosts" -o StrictHostKeyChecking=yes`);
  });
});

describe("in the user's checkout", () => {
  const pushing = (top, edit) => pushFromCheckout({ folder: top, env }, { credentials: {} }, edit);

  test("a commit takes the edited files alone, and leaves what was staged", async () => {
    const top = repository(files);
    write(top, { staged: "x" });
    git(top, "add", "staged");
    await commitInCheckout({ folder: top, env }, copying());
    expect(git(top, "show", "--name-only", "--format=")).toBe("copy");
    expect(git(top, "status", "--short")).toBe("A  staged");
  });

  test("a competing push is taken in, and uncommitted work survives", async () => {
    const { bare, checkout } = remote({ ...files, notes: "old" });
    const top = clone(bare);
    write(top, { notes: "mine" });
    await pushing(
      top,
      copying(() => pushFiles(checkout, { config: "2" }, "Compete")),
    );
    expect(subjects(bare)).toEqual(["Copy", "Compete", "Start"]);
    expect([git(bare, "show", "main:copy"), read(top, "notes")]).toEqual(["2", "mine"]);
    expect(git(top, "status", "--short", "--branch")).toBe("## main...origin/main\n M notes");
  });

  test("the user's unpushed commits are never rewritten", async () => {
    const { bare, checkout } = remote(files);
    const top = clone(bare);
    commit(top, { mine: "x" }, "Mine");
    pushFiles(checkout, { config: "2" }, "Compete");
    await expect(pushing(top, copying())).rejects.toThrow("pull, then run this again");
    expect([subjects(top), subjects(bare)]).toEqual([
      ["Copy", "Mine", "Start"],
      ["Compete", "Start"],
    ]);
  });
});

test("a token that Bitbucket Cloud refuses gets a hint about the user name, and one that another host refuses does not", () => {
  const refused = "git fetch: Authentication failed";
  expect(usernameHint({ url: "https://bitbucket.org/team/fleet.git" }, refused)).toContain(
    "--git-username x-token-auth",
  );
  expect(usernameHint({ url: "https://git.example.com/bitbucket.org/fleet.git" }, refused)).toBe("");
});

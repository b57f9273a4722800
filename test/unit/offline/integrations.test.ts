import { execFile } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { folder, read } from "../repo/manifests/folder.ts";

// These run the jobs' own shell scripts against a mock of the comments API. A script that prints its arguments and
// exits with 3 takes the place of Restamp, whose reports are tested elsewhere.

const documentsIn = (file) => parseAllDocuments(readFileSync(file, "utf8")).map((document) => document.toJS());

function sh(script, cwd, env): Promise<number> {
  const options = { cwd, env: { PATH: process.env.PATH, ...env } };
  return new Promise((done) => execFile("sh", ["-ec", script], options, (error) => done(Number(error?.code ?? 0))));
}

function checkout(): string {
  const top = folder({
    "dist/restamp.js": "console.log(process.argv.slice(2).join(' '), process.env.COMMENT_TOKEN); process.exitCode = 3;",
    "integrations/github/action.yml": "",
  });
  for (const name of ["node_modules", "integrations/comment.ts"]) symlinkSync(resolve(name), join(top, name));
  return top;
}

async function commentsApi(comments) {
  const writes: object[] = [];
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    if (method !== "GET")
      writes.push({ method, url, token: headers.authorization, ...((await json(request)) as object) });
    const page = Number(/&page=(\d+)/.exec(url!)?.[1] ?? 1);
    response.end(JSON.stringify(comments.slice((page - 1) * 100, page * 100)));
  });
  await new Promise<void>((done) => server.listen(0, "127.0.0.1", done));
  onTestFinished(() => void server.close());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, writes };
}

test("the GitHub Action updates its earlier comment, on whichever page, and exits as diff did", async () => {
  const marker = "<!-- restamp diff: default -->\n";
  const api = await commentsApi([...Array(100).fill({ id: 1, body: `> ${marker}` }), { id: 7, body: `${marker}old` }]);
  const top = checkout();
  const [, compare, post, exit] = documentsIn("integrations/github/action.yml")[0].runs.steps;
  const runner = {
    RUNNER_TEMP: top,
    GITHUB_ACTION_PATH: join(top, "integrations/github"),
    GITHUB_API_URL: api.url,
    GITHUB_REPOSITORY: "team/fleet",
    GITHUB_OUTPUT: "output",
    GITHUB_STEP_SUMMARY: "summary",
  };

  expect(await sh(compare.run, top, { ...runner, RANGE: "a...b", ARGS: "--path *" })).toBe(0);
  expect(await sh(post.run, top, { ...runner, COMMENT_TOKEN: "t", PULL_REQUEST: "5", NAME: "default" })).toBe(0);
  const report = "diff a...b --path * --output markdown undefined\n";
  expect(api.writes).toEqual([
    { method: "PATCH", url: "/repos/team/fleet/issues/comments/7", token: "Bearer t", body: marker + report },
  ]);
  expect([read(top, "summary"), read(top, "output")]).toEqual([report, "exit-code=3\n"]);
  expect(post["continue-on-error"]).toBe(true);
  expect(await sh(exit.run, top, { CODE: "3" })).toBe(3);
});

test("the GitLab job posts a note, keeps its token from the render, and exits as diff did", async () => {
  const api = await commentsApi([]);
  const [script] = documentsIn("integrations/gitlab/restamp-diff.yml")[1]["restamp-diff"].script;
  const request = {
    CI_MERGE_REQUEST_PROJECT_ID: "2",
    CI_MERGE_REQUEST_IID: "5",
    CI_MERGE_REQUEST_DIFF_BASE_SHA: "a",
    CI_COMMIT_SHA: "b",
  };
  const env = {
    ...request,
    TOOL: checkout(),
    CI_API_V4_URL: api.url,
    CI_JOB_NAME: "job",
    COMMENT_TOKEN: "t",
    ARGS: "--check",
  };
  expect(await sh(script, folder(), env)).toBe(3);
  expect(api.writes).toEqual([
    {
      method: "POST",
      url: "/projects/2/merge_requests/5/notes",
      token: "Bearer t",
      body: "<!-- restamp diff: job -->\ndiff a b --check --output markdown undefined\n",
    },
  ]);
  // As in a fork's pipeline.
  expect(await sh(script, folder(), { ...env, COMMENT_TOKEN: "" })).toBe(3);
  expect(api.writes).toHaveLength(1);
});

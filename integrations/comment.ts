import { readFileSync } from "node:fs";

// Posts a report as a comment on a GitHub pull request or a GitLab merge request, or updates the one that it posted
// before. Usage: comment.ts github|gitlab REPORT_FILE NAME

interface Host {
  /** The URL that lists and creates comments. */
  comments: string;
  commentUrl: (id: number) => string;
  updateMethod: string;
  token: string;
}

interface Comment {
  id: number;
  body?: string;
}

function variable(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set`);
  return value;
}

function github(): Host {
  const issues = `${variable("GITHUB_API_URL")}/repos/${variable("GITHUB_REPOSITORY")}/issues`;
  return {
    comments: `${issues}/${variable("PULL_REQUEST")}/comments`,
    commentUrl: (id) => `${issues}/comments/${id}`,
    updateMethod: "PATCH",
    token: variable("COMMENT_TOKEN"),
  };
}

function gitlab(): Host {
  const project = `${variable("CI_API_V4_URL")}/projects/${variable("CI_MERGE_REQUEST_PROJECT_ID")}`;
  const comments = `${project}/merge_requests/${variable("CI_MERGE_REQUEST_IID")}/notes`;
  return { comments, commentUrl: (id) => `${comments}/${id}`, updateMethod: "PUT", token: variable("COMMENT_TOKEN") };
}

async function request({ token }: Host, method: string, url: string, body?: string): Promise<unknown> {
  const response = await fetch(url, {
    method,
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: body === undefined ? undefined : JSON.stringify({ body }),
    signal: AbortSignal.timeout(30_000),
  });
  if (!response.ok)
    throw new Error(`${method} ${url} gave ${response.status}; check that the token may write comments`);
  return response.json();
}

const pageSize = 100;

async function findComment(host: Host, marker: string): Promise<Comment | undefined> {
  for (let page = 1; ; page++) {
    const comments = (await request(host, "GET", `${host.comments}?per_page=${pageSize}&page=${page}`)) as Comment[];
    const found = comments.find(({ body }) => body?.startsWith(marker));
    if (found || comments.length < pageSize) return found;
  }
}

async function main([platform, file = "", name = "default"]: string[]): Promise<void> {
  const host = platform === "gitlab" ? gitlab() : github();
  const marker = `<!-- restamp diff: ${encodeURIComponent(name)} -->\n`;
  // A run that gave no report must not leave the previous one looking current.
  const report = readFileSync(file, "utf8") || "### Restamp\n\n`restamp diff` gave no report. See the job's log.\n";
  const earlier = await findComment(host, marker);
  if (earlier) await request(host, host.updateMethod, host.commentUrl(earlier.id), marker + report);
  else await request(host, "POST", host.comments, marker + report);
}

await main(process.argv.slice(2)).catch((error: Error) => {
  console.error(`error: the comment was not posted: ${error.message}`);
  process.exitCode = 1;
});

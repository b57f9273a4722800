import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";
import { env } from "../manifests/folder.ts";

/** Serves a bare repository through the real `git http-backend`, to one `user:password`. Returns its URL. */
export async function serve(bare: string, login: string): Promise<string> {
  const server = createServer(async (request, response) => {
    if (request.headers.authorization !== `Basic ${btoa(login)}`) {
      return void response.writeHead(401, { "WWW-Authenticate": "Basic" }).end();
    }
    const [path, query] = request.url!.replace("/repo.git", "").split("?");
    const backend = spawn("git", ["http-backend"], {
      env: {
        ...env,
        GIT_PROJECT_ROOT: bare,
        GIT_HTTP_EXPORT_ALL: "1",
        REMOTE_USER: "someone",
        REQUEST_METHOD: request.method,
        PATH_INFO: path,
        QUERY_STRING: query ?? "",
        CONTENT_TYPE: request.headers["content-type"],
      },
    });
    request.pipe(backend.stdin.on("error", () => undefined));
    const output = Buffer.concat(await backend.stdout.toArray());
    const type = /^Content-Type: (.*)\r/m.exec(output.toString("latin1"))?.[1] ?? "text/plain";
    response.writeHead(200, { "Content-Type": type }).end(output.subarray(output.indexOf("\r\n\r\n") + 4));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/repo.git`;
}

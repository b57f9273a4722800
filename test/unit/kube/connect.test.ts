import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../../src/kube/connect.ts";
import { createLogger } from "../../../src/util/logger.ts";
import { writeKubeconfig } from "../../support/control-plane/kubeconfig.ts";
import { scratchDirectory } from "../../support/control-plane/scratch.ts";

test("an http:// server under a path is reached there, and is sent no token", async () => {
  const scratch = scratchDirectory("restamp-connect-");
  const echo = createServer(({ url, headers }, response) =>
    response.end(JSON.stringify({ metadata: { name: "shop" }, url, headers })),
  );
  await once(echo.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    echo.close().closeAllConnections();
    scratch.remove();
  });
  const server = `http://127.0.0.1:${(echo.address() as any).port}/clusters/one/`;
  const kubeconfig = await writeKubeconfig({ server, ca: "", directory: scratch.path }, { token: "hunter2" });
  const log = createLogger("error", "text", process.stderr);
  const api = await connect({ kubeconfig, env: {}, userAgent: "restamp/test", log });

  const { url, headers } = await api.get<any>({ resource: { apiVersion: "v1", plural: "namespaces" }, name: "shop" });
  expect(url).toBe("/clusters/one/api/v1/namespaces/shop");
  expect(headers["user-agent"]).toBe("restamp/test");
  expect(headers).not.toHaveProperty("authorization");
});

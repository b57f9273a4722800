import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { expect, onTestFinished, test, vi } from "vitest";
import { post } from "../../../src/util/post.ts";
import { authority, leaf } from "../../support/certificates.ts";
import { scratchDirectory } from "../../support/control-plane/scratch.ts";

const root = await authority("root");
const intermediate = await authority("intermediate", { issuer: root });
const serving = await leaf("webhook", ["127.0.0.1"], { issuer: intermediate });
const hello = { contentType: "text/plain", body: "hello" };

/** A webhook that is also an HTTPS proxy to itself. `variable` is pointed at `trusted`. */
async function startWebhook(variable, trusted) {
  const scratch = scratchDirectory("restamp-post-");
  writeFileSync(join(scratch.path, "ca.crt"), trusted.cert);
  vi.stubEnv(variable, variable === "SSL_CERT_DIR" ? scratch.path : join(scratch.path, "ca.crt"));
  const server = createServer({ ...serving, cert: serving.cert + intermediate.cert }, (_, response) => response.end());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as any;
  server.on("connect", (_, socket) => {
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(socket, connect(port, "127.0.0.1"), socket, () => {});
  });
  onTestFinished(() => {
    vi.unstubAllEnvs();
    server.close().closeAllConnections();
    scratch.remove();
  });
  return new URL(`https://127.0.0.1:${port}/hook`);
}

test.for(["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"])(
  "a webhook's root may be in %s",
  async (variable) => {
    expect(await post(await startWebhook(variable, root), hello)).toBeUndefined();
  },
);

test("an intermediate alone is trusted, for the webhook and for its HTTPS proxy", async () => {
  const url = await startWebhook("SSL_CERT_FILE", intermediate);

  expect(await post(url, hello, url)).toBeUndefined();
});

test("a webhook that no trusted root certifies is refused, and the error says why", async () => {
  const url = await startWebhook("SSL_CERT_FILE", await authority("stranger"));

  expect(await post(url, hello)).toBe("it cannot be reached (UNABLE_TO_GET_ISSUER_CERT_LOCALLY)");
});

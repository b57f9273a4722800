import { connect } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { alertLines, payloadFor } from "../../../src/telemetry/alert-message.ts";
import { Alerts } from "../../../src/telemetry/alerts.ts";
import { dedupeKey } from "../../../src/telemetry/dedupe.ts";
import { toNotice } from "../../../src/telemetry/notices.ts";
import { post } from "../../../src/util/post.ts";
import { outcome, restarted } from "./outcomes.ts";
import { startReceiver } from "./receiver.ts";

const log = { debug: vi.fn(), info: vi.fn(), warn: vi.fn(), error: vi.fn() };
const hello = payloadFor("raw", ["hello"]);
const restarts = (count: number) =>
  Array.from({ length: count }, (_, index) => toNotice(restarted(`ns-${index}/web`))!);
const invalid = (path: string, reason: string) => outcome(path, { outcome: "invalid", cause: "annotation", reason });

test("500 restarts are one line, after any warning", () => {
  expect(alertLines([...restarts(500), toNotice(invalid("shop/odd", "bad cooldown"))!], "prod")).toEqual([
    "prod : Restamp: 1 Invalid, 500 Reloaded",
    "Invalid shop/Deployment/odd: bad cooldown",
    "Reloaded ns-0/Deployment/web, ns-1/Deployment/web, ns-2/Deployment/web and 497 more: Secret/db changed",
  ]);
});

test.for(["slack", "teams", "gchat", "raw"])("500 long and different reasons fit in a message to %s", (sink) => {
  const notices = Array.from({ length: 500 }, (_, index) => toNotice(invalid("a/b", `${index}${"x".repeat(5000)}`))!);
  const { body } = payloadFor(sink, alertLines(notices));
  expect(body).toContain("and 488 more workloads");
  expect(Buffer.byteLength(body)).toBeLessThan(28_000);
});

test("what a tenant wrote stays text in every sink", () => {
  const text = "<!channel> & <users/all> ``` [a](b)";
  const body = (sink: string) => JSON.parse(payloadFor(sink, [text]).body);
  const escaped = "&lt;!channel&gt; &amp; &lt;users/all&gt; ``` [a](b)";

  expect(body("slack")).toMatchObject({ text: escaped, mrkdwn: false, blocks: [{ text: { type: "plain_text" } }] });
  expect(body("gchat").text).toBe("```\n‹!channel› & ‹users/all› ''' [a](b)\n```");
  expect(body("teams").attachments[0].content).toMatchObject({
    type: "AdaptiveCard",
    body: [{ type: "RichTextBlock", inlines: [{ type: "TextRun", text }] }],
  });
  expect(alertLines([toNotice(invalid("a/b", "one\nReloaded two"))!])[1]).toBe(
    "Invalid a/Deployment/b: one Reloaded two",
  );
});

test("the first news goes at once, and the passes after it share one digest", async () => {
  const { url, posts } = await startReceiver(onTestFinished);
  const alerts = new Alerts({ url: new URL(url), sink: "raw" }, log);
  for (let pass = 0; pass < 25; pass++) alerts.add(restarts(20));
  await vi.waitFor(() => expect(posts).toHaveLength(1), 30_000);
  await alerts.close();
  expect(posts.map(({ body }) => body.split("\n")[0])).toEqual(["Restamp: 20 Reloaded", "Restamp: 480 Reloaded"]);
});

test("a post is tried again after a 429, and follows no redirect", async () => {
  const receiver = await startReceiver(onTestFinished);
  const statuses = [429, 200, 307];
  receiver.respond = (response) => response.writeHead(statuses.shift()!, { location: "/elsewhere" }).end();
  expect(await post(new URL(receiver.url), hello)).toBeUndefined();
  expect(await post(new URL(receiver.url), hello)).toBe("it answered 307");
  expect(receiver.posts.map(({ path }) => path)).toEqual(["/", "/", "/"]);
});

test("a post to a receiver that is silent or gone ends, and does not quote the URL", async () => {
  const receiver = await startReceiver(onTestFinished);
  const url = new URL(`${receiver.url}/s3cr3t`);
  receiver.respond = () => undefined;
  expect(await post(url, hello, undefined, 50)).toBe("no success in 50ms");
  receiver.server.close().closeAllConnections();
  expect(await post(url, hello)).toBe("it cannot be reached (ECONNREFUSED)");
});

test("a post goes through a proxy, with the URL's password", async () => {
  const [receiver, proxy] = [await startReceiver(onTestFinished), await startReceiver(onTestFinished)];
  const url = Object.assign(new URL(receiver.url), { username: "me", password: "pw" });
  const tunnels: unknown[] = [];
  proxy.server.on("connect", (request, socket) => {
    tunnels.push(request.url);
    const onward = connect(Number(url.port), "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    for (const end of [socket, onward]) end.on("error", () => undefined);
    socket.pipe(onward).pipe(socket);
  });
  expect(await post(url, hello, new URL(proxy.url))).toBeUndefined();
  expect(tunnels).toEqual([url.host]);
  expect(receiver.posts).toMatchObject([{ body: "hello", headers: { authorization: `Basic ${btoa("me:pw")}` } }]);
});

test("trouble is the same while its wording moves, and new after a restart unless it is flapping", () => {
  const situation = (cause: string, reason: string, count: number) =>
    dedupeKey(restarted("a/b", { outcome: "blocked", cause, reason, count }));
  expect(situation("halted", "1 rollout failed", 1)).toBe(situation("halted", "2 rollouts failed", 1));
  expect(situation("halted", "1 rollout failed", 1)).not.toBe(situation("halted", "1 rollout failed", 2));
  expect(situation("flapping", "until 10:00", 5)).toBe(situation("flapping", "until 10:02", 6));
});

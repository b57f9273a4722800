import { expect, test } from "vitest";
import { formatReload, parseReload } from "../../../../src/core/kinds/pod-reload.ts";
import { parseReloadUrl } from "../../../../src/core/selection/reload-settings.ts";
import { afterFailure, endpointOf, firstAttempt, isBackingOff } from "../../../../src/core/verdict/reload-attempts.ts";

const endpointAt = (url: string) => endpointOf({ strategy: "http", reloadUrl: parseReloadUrl(url) } as any);
const proven = true;
const times = (count: number, type: string) => Array(count).fill({ type, why: "HTTP 502" });

/** Makes each attempt as soon as it is due, with nothing kept in between but the pod's annotation. */
function play(attempts: any[], isProven: boolean) {
  let [now, event] = [0, undefined];
  let record = firstAttempt(2, now);
  const madeAt = [];
  for (const attempt of attempts) {
    while (isBackingOff(record, now)) now += 1000;
    madeAt.push(now / 1000);
    const pod = { name: "web", reload: record } as any;
    const after = afterFailure(record, attempt, { pod, isProven });
    event ??= after.event;
    record = parseReload(formatReload({ hash: "abc", count: 2 } as any, { ...after.record, writtenAt: now }));
  }
  return { madeAt, event, record };
}

test("the pause between attempts doubles, and only the sixth refusal rejects the config", () => {
  expect(play(times(5, "refused"), proven).event).toBeUndefined();
  expect(play(times(6, "refused"), proven)).toMatchObject({
    madeAt: [0, 1, 3, 7, 15, 31],
    event: { type: "rollout-failed" },
    record: { refused: 0 },
  });
});

test("attempts that never reach the application end in a restart, and never blame the config", () => {
  expect(play(times(6, "lost"), proven).event).toEqual({
    type: "reload-undelivered",
    why: expect.stringContaining("HTTP 502"),
  });
});

test("one kind of failure does not use up the attempts of the other", () => {
  expect(play([...times(5, "lost"), ...times(5, "refused")], proven).event).toBeUndefined();
});

test("an endpoint that never accepted a reload ends in a restart, and another URL is another endpoint", () => {
  expect(play(times(6, "refused"), !proven).event.type).toBe("reload-undelivered");
  expect(endpointAt("https://:80/reload")).not.toBe(endpointAt(":80/reload"));
});

test.for([
  ["https://:8443/reload", "https", "8443"],
  ["https://localhost:admin/reload", "https", "admin"],
  ["http://127.0.0.1:80/reload", "http", "80"],
  [":https/reload", "http", "https"],
  ["9090/reload", "http", "9090"],
])("%s has the scheme %s and the port %s", ([text, scheme, port]) => {
  expect(parseReloadUrl(text)).toEqual({ scheme, port, path: "/reload" });
});

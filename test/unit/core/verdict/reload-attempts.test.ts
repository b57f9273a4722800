import { expect, test } from "vitest";
import { formatReload, parseReload } from "../../../../src/core/kinds/pod-reload.ts";
import { parseReloadUrl } from "../../../../src/core/selection/reload-settings.ts";
import { afterFailure, endpointOf, firstAttempt, isBackingOff } from "../../../../src/core/verdict/reload-attempts.ts";

const endpointAt = (url: string) => endpointOf({ strategy: "http", reloadUrl: parseReloadUrl(url) } as any);
const endpoint = endpointAt(":80/reload");
const podWith = (annotation?: string): any => ({ name: "web", reload: parseReload(annotation) });
const proven = `abc-1 done 0 0 accepted=${endpoint}`;
const times = (count: number, type: string) => Array(count).fill({ type, why: "HTTP 502" });

/** Makes each attempt as soon as it is due, with nothing kept in between but the pod's annotation. */
function play(attempts: any[], annotation?: string, others: string[] = []) {
  let [now, event] = [0, undefined];
  let record = firstAttempt(podWith(annotation), 2, endpoint, now);
  const madeAt = [];
  for (const attempt of attempts) {
    while (isBackingOff(record, now)) now += 1000;
    madeAt.push(now / 1000);
    const pod = { name: "web", reload: record } as any;
    const after = afterFailure(record, attempt, { pod, pods: [pod, ...others.map(podWith)], endpoint });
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
    record: { refused: 0, accepted: endpoint },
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

test.for<[string, string, string?, string[]?]>([
  ["was never reloaded", "reload-undelivered"],
  ["was prompted and never answered", "reload-undelivered", "abc-1 prompted 0 0"],
  ["accepted at another URL", "reload-undelivered", `abc-1 done 0 0 accepted=${endpointAt("https://:80/reload")}`],
  ["has a sibling that accepted", "rollout-failed", undefined, [proven]],
  ["has a finished reload that names no endpoint", "rollout-failed", "abc-1 done 0 0"],
])("the last refusal of a pod that %s is %s", ([, type, annotation, others]) => {
  expect(play(times(6, "refused"), annotation, others).event.type).toBe(type);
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

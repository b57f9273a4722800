import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Liveness } from "../../../src/kube/liveness.ts";
import { defaultTimings } from "../../../src/kube/timings.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** One request that never ends, to a server that does or does not answer probes. */
function waitOn({ alive }) {
  const liveness = new Liveness(
    "https://api.invalid",
    defaultTimings.silenceMs,
    async () => alive && liveness.recordActivity(),
  );
  const controller = new AbortController();
  void liveness.guard(controller, () => new Promise(() => {}));
  return { liveness, signal: controller.signal };
}

test("a silent server fails a request well within 20 seconds, by name", async () => {
  const { signal } = waitOn({ alive: false });
  await vi.advanceTimersByTimeAsync(11_000);
  expect(signal.aborted).toBe(false);

  await vi.advanceTimersByTimeAsync(1_000);
  expect(signal.reason.message).toBe("cannot reach the API server at https://api.invalid: no useful answer for 12s");
});

test("a server that answers probes may take its time over a request", async () => {
  const { signal } = waitOn({ alive: true });
  await vi.advanceTimersByTimeAsync(60_000);

  expect(signal.aborted).toBe(false);
});

test("requests queued behind the failure fail at once, and later ones are tried again", async () => {
  const { liveness } = waitOn({ alive: false });
  const send = () => liveness.guard(new AbortController(), async () => "sent");
  await vi.advanceTimersByTimeAsync(12_000);
  await expect(send()).rejects.toThrow("cannot reach");

  await vi.advanceTimersByTimeAsync(3_000);
  expect(await send()).toBe("sent");
});

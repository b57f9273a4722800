import type { Policy } from "../core/model/policy.ts";
import type { Context } from "../pass/context.ts";
import type { PassResult } from "../pass/result.ts";
import { previewPass } from "../pass/turn.ts";
import { minute, second } from "../util/duration.ts";
import { messageOf } from "../util/errors.ts";
import { backoff, pause } from "../util/sleep.ts";
import { Driver, type DriverSettings } from "./driver.ts";
import type { Health } from "./health.ts";
import { becomeLeader } from "./leader.ts";
import { startSchedule } from "./schedule.ts";

export interface LoopSettings {
  schedule: string;
  watch: boolean;
  /** How often the cache is read again from the API server. 0 is never. */
  resync: number;
  /** The mode writes to workloads, so its replicas choose a leader. */
  needsLeader: boolean;
  /** The holder's name in the leader's Lease. */
  identity: string;
  driver: Omit<DriverSettings, "onRepaired">;
  /** Gives the policy with the present rules, where a file holds some. */
  policyNow?: () => Promise<Policy>;
  health: Health;
  observer: LoopObserver;
}

export interface LoopObserver {
  passed(result: PassResult, queueDepth: number): void;
  failed(): void;
  repaired(resource: string, count: number): void;
  /** This replica has stopped making passes, so what it last reported no longer holds. */
  steppedDown(): void;
}

const maxBackoff = 30 * second;

const rulesCheckEvery = 2 * second;

/** Makes passes, one at a time, until the context's signal aborts. No failure ends it. */
export async function runLoop(context: Context, settings: LoopSettings): Promise<void> {
  const { signal, log } = context;
  const { health, observer, needsLeader, identity } = settings;
  signal.addEventListener("abort", () => log.info("stopping"));
  for (let failures = 0; !signal.aborted;) {
    try {
      const term = needsLeader ? await becomeLeader(context, identity, standBy(context, health)) : undefined;
      const leading = { ...context, signal: term?.signal ?? signal };
      try {
        while (!leading.signal.aborted) await lead(leading, settings);
      } finally {
        await term?.end();
      }
      if (!signal.aborted) observer.steppedDown();
      failures = 0;
    } catch (error) {
      if (signal.aborted) break;
      log.error(`the loop failed, and will be started again: ${messageOf(error)}`);
      observer.failed();
      health.beat();
      await pause(backoff(++failures, maxBackoff), signal);
    }
  }
}

/** A replica that waits is ready once it has shown that it could make a pass, so that a broken upgrade stops there. */
function standBy(context: Context, health: Health): () => void {
  let check: Promise<void> | undefined;
  return () => {
    health.beat();
    if (health.isReady()) return;
    check ??= previewPass(context)
      .then(
        (result) => health.passed(result),
        () => undefined,
      )
      .then(() => pause(5 * second, context.signal))
      .finally(() => (check = undefined));
  };
}

/** The passes under one set of rules. The cache holds objects as those rules read them, so new rules get a new one. */
async function lead(context: Context, settings: LoopSettings): Promise<void> {
  const { signal, log } = context;
  const { schedule, watch, resync, health, observer, policyNow } = settings;
  const policy = (await policyNow?.()) ?? context.policy;
  const driver = new Driver(
    { ...context, policy },
    { ...settings.driver, onRepaired: (resource, count) => observer.repaired(resource, count) },
  );
  const stopSchedule = startSchedule(schedule, log, () => void driver.scheduledTick());
  let failures = 0;

  const passOnce = async (): Promise<void> => {
    try {
      const result = await driver.pass();
      failures = 0;
      health.passed(result);
      observer.passed(result, driver.depth);
    } catch (error) {
      if (signal.aborted) return;
      log.error(`a pass failed, and will be tried again: ${messageOf(error)}`);
      observer.failed();
      await pause(backoff(++failures, maxBackoff), signal);
    }
  };

  try {
    if (watch) await driver.watch();
    let [resyncAt, rulesCheckAt] = [performance.now() + (resync || Infinity), policyNow ? 0 : Infinity];
    while (!signal.aborted) {
      health.beat();
      const now = performance.now();
      if (rulesCheckAt <= now) {
        if ((await policyNow!()).central?.text !== policy.central?.text) return;
        rulesCheckAt = now + rulesCheckEvery;
      } else if (resyncAt <= now) {
        await driver.resync();
        resyncAt = performance.now() + resync;
      } else if (await driver.untilDue(Math.min(resyncAt, rulesCheckAt, now + minute) - now)) await passOnce();
    }
  } finally {
    driver.close();
    await stopSchedule();
  }
}

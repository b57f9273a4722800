import type { Courier } from "../couriers/courier.ts";
import { webhookCourier } from "../couriers/webhook.ts";
import type { Invocation } from "./command.ts";
import type { couriers } from "./options/couriers.ts";
import type { Values } from "./options/option.ts";

export type CourierOptions = Values<typeof couriers>;

/** Runs `work` with the courier that the options ask for, if any. */
export function withCourier<T>(
  { options }: Invocation<CourierOptions>,
  work: (courier: Courier | undefined) => Promise<T>,
): Promise<T> {
  return work(options.webhookUrl && webhookCourier(options.webhookUrl));
}

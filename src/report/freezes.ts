import type { Freeze } from "../core/pacing/freeze.ts";
import { quoteWhole } from "../util/errors.ts";
import { isoTime, printable } from "../util/text.ts";

/** The fields of a freeze in `--output json`. */
export function freezeFields({ namespace, reason, at, until, by }: Freeze): object {
  const end = until === undefined ? null : isoTime(until);
  return { namespace: namespace ?? null, reason, since: isoTime(at), until: end, by: by ?? null };
}

/** One line for each, such as `Frozen: shop, until it is lifted: "incident 42"`. */
export function freezesText(heading: string, freezes: Freeze[]): string {
  const describe = ({ namespace, reason, until, by }: Freeze): string =>
    `${namespace ?? "the whole cluster"}, until ${until === undefined ? "it is lifted" : isoTime(until)}: ` +
    `${quoteWhole(reason)}${by ? `, by ${by}` : ""}`;
  return freezes.map((freeze) => `${heading}: ${printable(describe(freeze))}\n`).join("");
}

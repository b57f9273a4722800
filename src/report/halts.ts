import { describeFailure } from "../core/model/causes.ts";
import type { HaltReport } from "../core/pacing/halts.ts";
import { isoTime } from "../util/text.ts";

/** The fields of a halt in `--output json`. */
export function haltFields(halt: HaltReport): object {
  const { namespace, source, keys = null, workload = null, at, until } = halt;
  return {
    namespace,
    source,
    keys,
    workload,
    how: describeFailure(halt),
    since: isoTime(at),
    until: until === undefined ? null : isoTime(until),
  };
}

import { describeFailure } from "../core/model/causes.ts";
import { resumeCommand } from "../core/pacing/halt.ts";
import { describeHalt, type HaltReport } from "../core/pacing/halts.ts";
import { isoTime, printable } from "../util/text.ts";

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

export function haltsText(halts: HaltReport[], stateNamespace: string): string {
  const lines = halts.map(
    (halt) =>
      `Halted: ${printable(describeHalt(halt))}\n  Correct the source, or: ${printable(resumeCommand(halt, stateNamespace))}\n`,
  );
  return lines.join("");
}

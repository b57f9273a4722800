import { describeFailure } from "../core/model/causes.ts";
import { describeKeys } from "../core/model/change.ts";
import { resumeCommand } from "../core/pacing/halt.ts";
import type { Halt } from "../core/pacing/halts.ts";
import { isoTime, printable } from "../util/text.ts";

/** The fields of a halt in `--output json`. */
export function haltFields(halt: Halt): object {
  const { namespace, source, keys = null, workload, at } = halt;
  return { namespace, source, keys, workload, how: describeFailure(halt), since: isoTime(at) };
}

export function describeHalt(halt: Halt): string {
  const { namespace, source, keys, workload } = halt;
  return printable(
    `${describeKeys({ id: source, keys })}: the rollout of ${namespace}/${workload} failed: ${describeFailure(halt)}`,
  );
}

export function haltsText(halts: Halt[], stateNamespace: string): string {
  const lines = halts.map(
    (halt) =>
      `Halted: ${describeHalt(halt)}\n  Correct the source, or: ${printable(resumeCommand(halt, stateNamespace))}\n`,
  );
  return lines.join("");
}

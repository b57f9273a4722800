import { parseSourceRef } from "../../core/model/workload-ref.ts";
import { describeHalt } from "../../core/pacing/halts.ts";
import { liftHalts } from "../../operator/resume.ts";
import { exitCodes } from "../../report/exit-code.ts";
import { haltFields } from "../../report/halts.ts";
import { UsageError } from "../../util/errors.ts";
import { printable } from "../../util/text.ts";
import type { Invocation } from "../command.ts";
import type { ResumeOptions } from "../options/on-call.ts";
import { blaming } from "../options/option.ts";
import { modeOf, namespaceOf, requireNamespaces, withCluster } from "../with-cluster.ts";

export function resume(invocation: Invocation<ResumeOptions>): Promise<number> {
  const { options, args, io, progress } = invocation;
  const id = blaming("resume", () => parseSourceRef(args[0]!));
  if (options.namespaces.length > 1) throw new UsageError("--namespaces: resume takes one namespace");

  return withCluster(invocation, { mode: modeOf(options), install: "needed" }, async (context) => {
    const namespace = namespaceOf(invocation, context);
    const lifted = await liftHalts(context, namespace, id);
    if (lifted.length === 0) await requireNamespaces(context, [namespace]);
    progress(undefined);

    if (options.output === "json") io.stdout.write(`${JSON.stringify({ lifted: lifted.map(haltFields) })}\n`);
    else if (lifted.length === 0) io.stdout.write(`${id} is not halted in ${namespace}\n`);
    else {
      const verb = options.dryRun ? "Would lift" : "Lifted";
      for (const halt of lifted) io.stdout.write(`${verb} the halt on ${printable(describeHalt(halt))}\n`);
    }
    return exitCodes.done;
  });
}

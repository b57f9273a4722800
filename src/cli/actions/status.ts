import { statusOf } from "../../operator/status.ts";
import { previewPass } from "../../pass/turn.ts";
import { exitCodeOf } from "../../report/exit-code.ts";
import { freezeFields, freezesText } from "../../report/freezes.ts";
import { haltFields, haltsText } from "../../report/halts.ts";
import { outcomeJson } from "../../report/outcomes.ts";
import { statusFields, statusText } from "../../report/status.ts";
import { abridged } from "../../util/text.ts";
import type { Invocation } from "../command.ts";
import { layoutOf } from "../io.ts";
import type { StatusOptions } from "../options/on-call.ts";
import { warnOfNamespaces, withCluster } from "../with-cluster.ts";

export async function status(invocation: Invocation<StatusOptions>): Promise<number> {
  const { options, io, log, progress } = invocation;
  const { errors, now, ...result } = await withCluster(
    invocation,
    { mode: "dry-run", install: "wanted" },
    async (context) => {
      const preview = await previewPass(context);
      await warnOfNamespaces(context, preview.outcomes);
      const { namespaces, sourceNamespaces: covered } = context.scope;
      const outside = namespaces?.filter((name) => covered && !covered.includes(name)) ?? [];
      if (outside.length > 0)
        log.warn(`the install in ${context.stateNamespace} does not look after ${abridged(outside)}`);
      const freezes = preview.freezes.filter(
        ({ namespace }) => !namespace || (namespaces?.includes(namespace) ?? true),
      );
      return { ...preview, freezes, now: context.api.now() };
    },
  );
  progress(undefined);

  const outcomes = result.outcomes.map(statusOf);
  // A report on some workloads leaves out the halts of the others.
  const halts = options.workload.length > 0 || options.workloadSelector ? [] : result.halts;
  if (options.output === "json") {
    const extra = {
      halts: halts.length > 0 ? halts.map(haltFields) : undefined,
      freezes: result.freezes.length > 0 ? result.freezes.map(freezeFields) : undefined,
      errors: errors.length > 0 ? errors : undefined,
    };
    io.stdout.write(outcomeJson(outcomes, extra, statusFields));
  } else if (outcomes.length > 0 || errors.length === 0) {
    io.stdout.write(
      statusText(outcomes, now, layoutOf(io, options)) +
        haltsText(halts, result.stateNamespace) +
        freezesText("Frozen", result.freezes),
    );
  }
  for (const error of errors) log.error(error);
  return exitCodeOf({ outcomes, errors, halts }, options);
}

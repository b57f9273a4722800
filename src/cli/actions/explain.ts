import { kindCalled, parseWorkloadRef } from "../../core/model/workload-ref.ts";
import { explainWorkload } from "../../reconcile/explanation.ts";
import { exitCodeOf } from "../../report/exit-code.ts";
import { explanationJson, explanationText } from "../../report/explanation.ts";
import { UsageError } from "../../util/errors.ts";
import type { Invocation } from "../command.ts";
import { isColoured } from "../io.ts";
import type { ExplainOptions } from "../options/groups.ts";
import { blaming } from "../options/option.ts";
import { withCluster } from "../with-cluster.ts";

export function explain(invocation: Invocation<ExplainOptions>): Promise<number> {
  const { options, args, io, log, progress } = invocation;
  const ref = blaming("explain", () => parseWorkloadRef(args[0]!));
  if (options.namespaces.length > 1) throw new UsageError("--namespaces: explain takes one namespace");

  return withCluster(invocation, { dryRun: true, findsInstall: true }, async (context) => {
    const kind = blaming("explain", () => kindCalled(context.policy.kinds, ref.kind));
    const namespace = options.namespaces[0] ?? context.api.defaultNamespace;
    const { outcome, explanation, errors } = await explainWorkload(context, { kind, namespace, name: ref.name });
    progress(undefined);

    io.stdout.write(
      options.output === "json"
        ? explanationJson(outcome, explanation)
        : explanationText(outcome, explanation, isColoured(io)),
    );
    for (const error of errors) log.error(error);
    return exitCodeOf({ outcomes: [outcome], errors }, {});
  });
}

import { isSourceRef, kindCalled, parseSourceRef, parseWorkloadRef } from "../../core/model/workload-ref.ts";
import { UnreachableError } from "../../kube/errors.ts";
import { consumersOf } from "../../operator/consumers.ts";
import type { Context } from "../../pass/context.ts";
import { explainWorkload } from "../../operator/explanation.ts";
import { exitCodeOf } from "../../report/exit-code.ts";
import { consumersJson, consumersText, explanationJson, explanationText } from "../../report/explanation.ts";
import { UsageError } from "../../util/errors.ts";
import type { Invocation } from "../command.ts";
import { layoutOf } from "../io.ts";
import type { ExplainOptions } from "../options/on-call.ts";
import { blaming } from "../options/option.ts";
import { namespaceOf, requireNamespaces, withCluster } from "../with-cluster.ts";

export function explain(invocation: Invocation<ExplainOptions>): Promise<number> {
  const { args, progress } = invocation;
  const subject = args[0]!;
  const isAboutSource = isSourceRef(subject);
  blaming("explain", () => (isAboutSource ? parseSourceRef(subject) : parseWorkloadRef(subject)));
  if (invocation.options.namespaces.length > 1) throw new UsageError("--namespaces: explain takes one namespace");

  return withCluster(invocation, { mode: "dry-run", install: "wanted" }, async (context) => {
    const namespace = namespaceOf(invocation, context);
    const report = isAboutSource ? explainSource : explainOne;
    const { text, code, errors } = await report(invocation, context, namespace).catch(async (error: unknown) => {
      if (!(error instanceof UnreachableError)) await requireNamespaces(context, [namespace]);
      throw error;
    });
    progress(undefined);
    invocation.io.stdout.write(text);
    for (const error of errors) invocation.log.error(error);
    return code;
  });
}

interface Report {
  text: string;
  code: number;
  errors: string[];
}

async function explainOne(
  { options, args, io }: Invocation<ExplainOptions>,
  context: Context,
  namespace: string,
): Promise<Report> {
  const ref = parseWorkloadRef(args[0]!);
  const kind = blaming("explain", () => kindCalled(context.policy.kinds, ref.kind));
  const { outcome, explanation, errors } = await explainWorkload(context, { kind, namespace, name: ref.name });
  const text =
    options.output === "json"
      ? explanationJson(outcome, explanation)
      : explanationText(outcome, explanation, layoutOf(io, options));
  return { text, errors, code: exitCodeOf({ outcomes: [outcome], errors }, {}) };
}

async function explainSource(
  { options, args, io }: Invocation<ExplainOptions>,
  context: Context,
  namespace: string,
): Promise<Report> {
  const { source, consumers, errors } = await consumersOf(context, namespace, parseSourceRef(args[0]!));
  const text =
    options.output === "json"
      ? consumersJson(source, consumers)
      : consumersText(source, consumers, layoutOf(io, options));
  return { text, errors, code: exitCodeOf({ outcomes: [], errors }, {}) };
}

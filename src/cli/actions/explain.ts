import { templateOf, toWorkload } from "../../core/kinds/workload.ts";
import type { KubeObject } from "../../core/model/objects.ts";
import { noSources } from "../../core/model/source.ts";
import { kindCalled, parseWorkloadRef } from "../../core/model/workload-ref.ts";
import { pathOf, type Workload } from "../../core/model/workload.ts";
import { referencesOf } from "../../core/selection/references.ts";
import { type Decision, outcomeOf } from "../../core/verdict/decision.ts";
import type { Context } from "../../reconcile/context.ts";
import { explain as explanationOf } from "../../reconcile/explanation.ts";
import { inspect } from "../../reconcile/inspect.ts";
import { exitCodeOf } from "../../report/exit-code.ts";
import { explanationJson, explanationText } from "../../report/explanation.ts";
import { addressOf } from "../../strategies/write.ts";
import { UsageError } from "../../util/errors.ts";
import type { Invocation } from "../command.ts";
import type { ExplainOptions } from "../commands/explain.ts";
import { isColoured } from "../io.ts";
import { blaming } from "../options/option.ts";
import { withCluster } from "../with-cluster.ts";

export function explain(invocation: Invocation<ExplainOptions>): Promise<number> {
  const { options, args, io, log, progress } = invocation;
  const ref = blaming("explain", () => parseWorkloadRef(args[0]!));
  if (options.namespaces.length > 1) throw new UsageError("--namespaces: explain takes one namespace");

  return withCluster(invocation, { dryRun: true }, async (context) => {
    const { api, policy, scope } = context;
    const kind = blaming("explain", () => kindCalled(policy.kinds, ref.kind));
    const wanted = { kind, namespace: options.namespaces[0] ?? api.defaultNamespace, name: ref.name };
    const path = pathOf({ ...wanted, kind: kind.name });

    // Its neighbours are judged too, since they decide its place in the queue. Their warnings would be noise.
    const warnOnce = (message: string): void => {
      if (message.startsWith(`${path}:`) || !message.startsWith(`${wanted.namespace}/`)) context.warnOnce(message);
    };
    const found = await inspect({ ...context, warnOnce, scope: { ...scope, namespaces: [wanted.namespace] } });
    const decisions = found.prospects.map(({ paced }) => paced);
    const judged = decisions.find((each) => pathOf(outcomeOf(each)) === path);
    // It may be in a list that could not be read.
    if (!judged && found.errors.length > 0) throw new Error(found.errors[0]);
    const decision = judged ?? (await leftAlone(context, wanted));
    progress(undefined);

    const neighbours = decisions.map(outcomeOf).map((each) => `${each.kind}/${each.name}`);
    const sources = found.sources.get(wanted.namespace) ?? noSources();
    const [outcome, explanation] = [outcomeOf(decision), explanationOf(decision.subject, sources, neighbours, policy)];
    io.stdout.write(
      options.output === "json"
        ? explanationJson(outcome, explanation)
        : explanationText(outcome, explanation, isColoured(io)),
    );
    for (const error of found.errors) log.error(error);
    return exitCodeOf({ outcomes: [outcome], errors: found.errors }, {});
  });
}

/** A workload that no pass looks at. That is the most common answer to "why was this not restarted?". */
async function leftAlone({ api }: Context, wanted: Pick<Workload, "kind" | "namespace" | "name">): Promise<Decision> {
  const { kind } = wanted;
  const object = await api.get<KubeObject>(addressOf(wanted));
  if (!object) throw new Error(`${pathOf({ ...wanted, kind: kind.name })} does not exist`);
  const rules = { all: [], excluded: new Set<string>() };
  const references = referencesOf(templateOf(kind, object).spec);
  const reason = "it has not opted in, is out of scope, or only lends its template to a Rollout, so it gets no stamp";
  return {
    subject: { workload: toWorkload(kind, object), references, rules, settings: {} },
    verdict: { outcome: "current", cause: "not-opted-in", reason, changed: [] },
  };
}

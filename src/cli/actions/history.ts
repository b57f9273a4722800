import { compareWithReloader } from "../../core/history/comparison.ts";
import { filterHistory } from "../../core/history/filter.ts";
import { isSourceRef, kindCalled, parseSourceRef, parseWorkloadRef } from "../../core/model/workload-ref.ts";
import { refOf } from "../../core/model/workload.ts";
import { wholeHistory } from "../../operator/history.ts";
import { exitCodes } from "../../report/exit-code.ts";
import { comparisonText, countsOf, historyFields, historyText } from "../../report/history.ts";
import { listScopeOf } from "../../observe/reader.ts";
import { isoTime } from "../../util/text.ts";
import type { Invocation } from "../command.ts";
import { layoutOf } from "../io.ts";
import type { HistoryOptions } from "../options/on-call.ts";
import { blaming } from "../options/option.ts";
import { namespaceOf, requireNamespaces, withCluster } from "../with-cluster.ts";

export function history(invocation: Invocation<HistoryOptions>): Promise<number> {
  const { options, args, io, log, progress } = invocation;
  const [subject] = args;
  const isAboutSource = subject !== undefined && isSourceRef(subject);
  const source = isAboutSource ? blaming("history", () => parseSourceRef(subject)) : options.source;
  const refs = subject && !isAboutSource ? [blaming("history", () => parseWorkloadRef(subject))] : options.workload;

  return withCluster(invocation, { mode: "dry-run", install: "needed" }, async (given) => {
    const { api, policy } = given;
    const workloads = refs.map(
      ({ kind, name }) => `${blaming("history", () => kindCalled(policy.kinds, kind)).name}/${name}`,
    );
    const isNamed = subject !== undefined && !options.allNamespaces;
    const namespaces = isNamed ? [namespaceOf(invocation, given)] : given.scope.namespaces;
    const context = { ...given, scope: { ...given.scope, namespaces } };
    const [{ entries: all, droppedUntil, errors }, scope] = await Promise.all([
      wholeHistory(context),
      listScopeOf(context),
    ]);

    const since = options.since?.(api.now());
    const includes = (namespace: string): boolean => scope.includes(namespace);
    const selected =
      options.workloadSelector && (await (await context.openView(context)).workloads()).workloads.map(refOf);
    const entries = filterHistory(all, {
      includes,
      workloads: workloads.length > 0 ? workloads : selected,
      source,
      since,
    });
    // The history of a namespace outlasts it.
    if (!entries.some(({ namespace }) => namespace)) await requireNamespaces(context, namespaces);
    progress(undefined);

    const compared = options.compare ? compareWithReloader(entries, api.now()) : undefined;
    const dropped = droppedUntil !== undefined && droppedUntil >= (since ?? 0) ? isoTime(droppedUntil) : null;
    if (options.output === "json") {
      const report = compared
        ? {
            restarts: compared.map(({ verdict, entry }) => ({ verdict, ...historyFields(entry) })),
            summary: countsOf(compared),
          }
        : { entries: entries.map(historyFields) };
      io.stdout.write(`${JSON.stringify({ ...report, droppedUntil: dropped })}\n`);
    } else {
      const text = compared
        ? comparisonText(compared, layoutOf(io, options))
        : historyText(entries, layoutOf(io, options));
      // The freezes over its namespace are listed too, and would make a misspelt name look right.
      const isUnknown = subject && !compared && entries.every(({ type }) => type === "freeze" || type === "unfreeze");
      const note = isUnknown
        ? `The history has no entry for ${source && isAboutSource ? source : workloads[0]}${isNamed ? ` in ${namespaces![0]}` : ""}\n`
        : "";
      io.stdout.write(
        (note && entries.length === 0 ? "" : text) +
          note +
          (dropped ? `Entries up to ${dropped} were dropped for lack of room\n` : ""),
      );
    }
    for (const error of errors) log.warn(`the latest entries may be missing: ${error}`);
    return exitCodes.done;
  });
}

import type { HaltReport } from "../../core/pacing/halts.ts";
import { statusOf } from "../../operator/status.ts";
import type { Context } from "../../pass/context.ts";
import { storiesOf } from "../../pass/stories.ts";
import { previewPass } from "../../pass/turn.ts";
import { exitCodeOf } from "../../report/exit-code.ts";
import { freezeFields } from "../../report/freezes.ts";
import { haltFields } from "../../report/halts.ts";
import { paragraph } from "../../report/layout.ts";
import { outcomeJson } from "../../report/outcomes.ts";
import { statusFields, type StatusReport, statusSummary, statusText } from "../../report/status.ts";
import { createStoryLog } from "../../report/story-log.ts";
import { second } from "../../util/duration.ts";
import { messageOf } from "../../util/errors.ts";
import { pause } from "../../util/sleep.ts";
import { abridged, isoTime, printable } from "../../util/text.ts";
import type { Invocation } from "../command.ts";
import { isTerminal, layoutOf } from "../io.ts";
import type { StatusOptions } from "../options/on-call.ts";
import { momentOf, warnOfNamespaces, withCluster } from "../with-cluster.ts";

type Status = Invocation<StatusOptions>;

interface Look extends StatusReport {
  halts: HaltReport[];
  errors: string[];
  seconds: number;
}

/** Each look reads the whole scope, so on a large cluster the pause grows with the time that one takes. */
const betweenLooks = { least: 2 * second, times: 4 };

export function status(invocation: Status): Promise<number> {
  const { options, io, log, progress } = invocation;
  let isFirst = true;
  const use = {
    mode: "dry-run",
    install: "wanted",
    showsSettling: true,
    progress: (activity: string) => void (isFirst && progress(activity)),
  } as const;
  return withCluster(invocation, use, async (context) => {
    const first = await look(context, options);
    await warnOfScope(context, first);
    isFirst = false;
    progress(undefined);

    const last = options.watch ? await watch(invocation, context, first) : first;
    if (!options.watch) io.stdout.write(reportOf(invocation, context, last));
    for (const error of last.errors) log.error(error);
    return exitCodeOf({ ...last, outcomes: last.statuses }, options);
  });
}

async function look(context: Context, options: StatusOptions): Promise<Look> {
  const preview = await previewPass(context, undefined, context.policy);
  const { namespaces } = context.scope;
  const freezes = preview.freezes.filter(({ namespace }) => !namespace || (namespaces?.includes(namespace) ?? true));
  // A report on some workloads leaves out the halts of the others.
  const isNarrowed = options.workload.length > 0 || options.workloadSelector !== undefined;
  return {
    ...preview,
    statuses: preview.outcomes.map(statusOf),
    stories: storiesOf(preview).filter(({ members }) => !isNarrowed || members.length > 0),
    halts: isNarrowed ? [] : preview.halts,
    freezes,
  };
}

async function warnOfScope(context: Context, { statuses }: Look): Promise<void> {
  await warnOfNamespaces(context, statuses);
  const { namespaces, sourceNamespaces: covered } = context.scope;
  const outside = namespaces?.filter((name) => covered && !covered.includes(name)) ?? [];
  if (outside.length > 0)
    context.log.warn(`the install in ${context.stateNamespace} does not look after ${abridged(outside)}`);
}

function reportOf({ options, io }: Status, context: Context, seen: Look): string {
  const { statuses, halts, freezes, errors } = seen;
  if (options.output !== "json")
    return statuses.length > 0 || errors.length === 0 ? statusText(seen, momentOf(context), layoutOf(io, options)) : "";
  const extra = {
    halts: halts.length > 0 ? halts.map(haltFields) : undefined,
    freezes: freezes.length > 0 ? freezes.map(freezeFields) : undefined,
    errors: errors.length > 0 ? errors : undefined,
  };
  return outcomeJson(statuses, extra, statusFields);
}

/** Looks again and again until the user stops it, and returns the last look. */
async function watch(invocation: Status, context: Context, first: Look): Promise<Look> {
  const { options, io, screen } = invocation;
  const redraws = isTerminal(io) && options.output !== "json";
  const show = (redraws ? redrawing : options.output === "json" ? printingJson : printingLines)(invocation, context);
  let latest = first;
  for (;;) {
    show(latest);
    await pause(Math.max(betweenLooks.least, betweenLooks.times * latest.seconds * second), io.signal);
    if (io.signal.aborted) break;
    // An incident is when an API server is most likely to miss a request, so the watch goes on.
    latest = await look(context, options).catch((error: unknown) => {
      return io.signal.aborted ? latest : { ...latest, errors: [`this report is out of date: ${messageOf(error)}`] };
    });
  }
  screen.close();
  if (redraws) io.stdout.write(reportOf(invocation, context, latest));
  return latest;
}

type Show = (seen: Look) => void;

function redrawing(invocation: Status, context: Context): Show {
  const { options, io, screen } = invocation;
  const errorsText = ({ errors }: Look): string =>
    errors.map((error) => paragraph(`error: ${error}`, layoutOf(io, options))).join("");
  return (seen) => screen.show(() => errorsText(seen) + reportOf(invocation, context, seen));
}

/** One document on each line, whenever it differs from the last. */
function printingJson(invocation: Status, context: Context): Show {
  let last = "";
  return (seen) => {
    const text = reportOf(invocation, context, seen);
    if (text !== last) invocation.io.stdout.write((last = text));
  };
}

/** The whole report, and then a line for each thing that moves. */
function printingLines(invocation: Status, context: Context): Show {
  const movesIn = createStoryLog();
  let said: string[] | undefined;
  return (seen) => {
    // A look whose list failed has lost its stories and workloads, which would seem to be over and gone.
    const isWhole = seen.errors.length === 0;
    const standing = isWhole ? [statusSummary(seen.statuses)] : seen.errors.map((error) => `error: ${error}`);
    const lines = [...(isWhole ? movesIn(seen.stories) : []), ...standing.filter((line) => !said?.includes(line))];
    const timed = lines.map((line) => `${isoTime(context.api.now())} ${printable(line)}\n`);
    invocation.io.stdout.write(said ? timed.join("") : reportOf(invocation, context, seen));
    said = standing;
  };
}

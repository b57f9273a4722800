import { pathOf } from "../../core/model/workload.ts";
import type { Context } from "../../pass/context.ts";
import { Latest } from "../../pass/latest.ts";
import { isQueued, type PassResult } from "../../pass/result.ts";
import type { Story } from "../../pass/stories.ts";
import { exitCodeOf } from "../../report/exit-code.ts";
import { paragraph } from "../../report/layout.ts";
import { describeOutcome, outcomeJson, outcomeTable, summaryLine } from "../../report/outcomes.ts";
import { toldIn } from "../../report/status.ts";
import { createStoryLog } from "../../report/story-log.ts";
import { type Moment, storiesText } from "../../report/story.ts";
import { hookFilter, hookName } from "../../runner/hook-scope.ts";
import { passUntilDone, type Run } from "../../runner/wait.ts";
import type { Metrics } from "../../telemetry/metrics.ts";
import { counted } from "../../util/text.ts";
import type { Invocation } from "../command.ts";
import { isInPod, isTerminal, layoutOf } from "../io.ts";
import type { ReconcileOptions } from "../options/groups.ts";
import { withMetrics, withNotifier } from "../telemetry.ts";
import { modeOf, momentOf, warnOfNamespaces, withCluster } from "../with-cluster.ts";

export async function reconcile(invocation: Invocation<ReconcileOptions>): Promise<number> {
  const { options, io, log, progress } = invocation;
  const dryRun = options.dryRun || options.check;
  const hook = hookName(options);
  const run = await withMetrics(invocation, { dryRun, hook }, (metrics) => passes(invocation, dryRun, metrics));
  progress(undefined);
  invocation.screen.close();

  const { outcomes, errors } = run;
  if (hook && outcomes.length === 0 && errors.length === 0) {
    log.warn(`no workload that opted in belongs to ${hook} or uses its config; check the name`);
  }
  for (const outcome of outcomes.filter(({ cause }) => cause === "flapping")) log.warn(describeOutcome(outcome));
  if (options.output === "json") {
    io.stdout.write(outcomeJson(outcomes, errors.length > 0 ? { errors } : {}));
  } else if (outcomes.length > 0 || errors.length === 0) {
    const layout = layoutOf(io, options);
    const note = dryRun ? " (dry run: nothing was written)" : "";
    const told = toldIn(run.halted);
    const others = outcomes.filter((each) => !told.has(pathOf(each)));
    io.stdout.write(
      outcomeTable(others, layout) +
        storiesText(run.halted, run.moment, layout) +
        paragraph(summaryLine(outcomes) + note, layout),
    );
    const waiting = dryRun || options.wait ? 0 : outcomes.filter(isQueued).length;
    if (waiting > 0) io.stdout.write(paragraph(whatStillWaits(waiting), layout));
  }
  for (const error of errors) log.error(error);
  const failed = outcomes.filter(({ outcome }) => outcome === "failed");
  if (failed[0]) log.error(describeOutcome(failed[0]) + (failed.length > 1 ? ` (and ${failed.length - 1} more)` : ""));
  return exitCodeOf(run, options);
}

/** A halt keeps many workloads for one reason, so it is told once, as a story. */
type Report = Run & { halted: Story[]; moment: Moment };

function passes(invocation: Invocation<ReconcileOptions>, dryRun: boolean, metrics?: Metrics): Promise<Report> {
  const { options } = invocation;

  // A hook has a scope of its own, and a run from a shell is an install only if it names a state namespace.
  const runner = hookName(options)
    ? undefined
    : isInPod(invocation.io)
      ? ("job" as const)
      : options.stateNamespace
        ? ("shell" as const)
        : undefined;
  // Once there are stories to follow, they take the place of the progress line.
  let isFollowing = false;
  const progress = (activity: string): void => void (isFollowing || invocation.progress(activity));
  const use = {
    mode: modeOf({ dryRun }),
    progress,
    runner,
    resync: options.watch && !dryRun ? options.resync : undefined,
    lockTimeout: options.lockTimeout,
    onRequest: metrics?.requested,
  };
  return withCluster(invocation, use, (context) =>
    withNotifier(invocation, context, { longRunning: false, isSilent: dryRun }, async (notifier) => {
      const filter = hookName(options) ? await hookFilter(options, context) : undefined;
      const [latest, follow] = [new Latest(), following(invocation, context)];
      const onPass = (result: PassResult): void => {
        latest.add(result);
        const stories = options.wait && !dryRun ? latest.stories : [];
        isFollowing ||= stories.some(({ phase }) => phase !== "done");
        // A story is missing from a pass whose list failed, and would seem to be over.
        if (isFollowing && result.errors.length === 0) follow(stories);
        metrics?.passed(result);
        notifier?.notify(result);
      };
      const timeout = options.wait ? options.timeout : undefined;

      const run = await passUntilDone(
        { ...context, filter },
        { timeout, isSingle: dryRun, mayWatch: options.watch, onPass },
      );
      if (run.errors.length === 0) await warnOfNamespaces(context, run.outcomes);
      const halted = latest.stories.filter(({ phase, members }) => phase === "halted" && members.length > 0);
      return { ...run, halted, moment: momentOf(context) };
    }),
  );
}

/** A plain pass starts one wave, and nothing starts the next unless an install is running or the user comes back. */
function whatStillWaits(waiting: number): string {
  return `${counted(waiting, "restart")} still to come, in waves. Each pass starts the wave that is due; to see it through, add --wait`;
}

/** Shows the stories as `--wait` goes on: redrawn on a terminal, and as log lines elsewhere. */
function following(
  { options, io, log, screen, progress }: Invocation<ReconcileOptions>,
  context: Context,
): (stories: Story[]) => void {
  const movesIn = createStoryLog();
  return (stories) => {
    progress(undefined);
    if (isTerminal(io) && options.output !== "json")
      screen.show(() => storiesText(stories, momentOf(context), layoutOf(io, options)));
    else for (const line of movesIn(stories)) log.info(line);
  };
}

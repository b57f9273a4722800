import type { Outcome } from "../core/model/outcome.ts";
import type { PassOutcome, PassResult } from "../pass/result.ts";
import { describeOutcome, outcomeWord, summaryLine } from "../report/outcomes.ts";
import { createDeduper } from "../telemetry/dedupe.ts";
import { toNotice } from "../telemetry/notices.ts";
import type { Logger } from "../util/logger.ts";
import { counted } from "../util/text.ts";

/** Logs the loop's passes. Only new outcomes are logged, so an idle cluster adds no lines. */
export function createPassLogger(log: Logger, mode?: "dry run" | "shadow"): (result: PassResult) => void {
  const prefix = mode ? `${mode}: ` : "";
  const word = mode === "shadow" ? shadowWord : outcomeWord;
  const dedupe = createDeduper();
  let lastSummary: string | undefined;

  return ({ only, outcomes, errors, seconds }) => {
    const notable = outcomes.filter(({ cause }) => cause !== "unchanged");
    for (const outcome of dedupe(notable, only))
      log[levelOf(outcome)](prefix + describeOutcome(outcome, word(outcome)));
    for (const error of errors) log.error(error);
    log.debug(
      `a pass over ${only ? counted(only.length, "namespace") : "the whole scope"} took ${seconds.toFixed(3)}s`,
    );
    if (only || (outcomes.length === 0 && errors.length > 0)) return;
    const summary = summaryLine(outcomes, word);
    if (summary !== lastSummary) log.info(prefix + summary);
    lastSummary = summary;
  };
}

function levelOf(outcome: PassOutcome): keyof Logger {
  if (outcome.outcome === "failed") return "error";
  if (toNotice(outcome)?.type === "Warning") return "warn";
  return ["current", "adopted"].includes(outcome.outcome) ? "debug" : "info";
}

function shadowWord(outcome: Outcome): string {
  return outcomeWord(outcome).replace("restarted", "would restart").replace("runs", "would run");
}

import { settingKeys } from "../core/model/names.ts";
import { splitSourceId } from "../core/model/source.ts";
import type { WorkloadId } from "../core/model/workload.ts";
import { resumeCommand } from "../core/pacing/halt.ts";
import type { Story } from "../pass/stories.ts";
import { abridged } from "../util/text.ts";
import { keysOf, nameIn } from "./story-rows.ts";

/** What the commands that a story suggests depend on. */
export interface Setting {
  stateNamespace: string;
  /** Versions of the sources are kept. */
  pin?: boolean;
}

export interface Advice {
  text: string;
  command?: string;
}

/** What a person can do about these stories, which have the same workloads. The safe step is first, and a risky one says so. */
export function nextSteps(together: Story[], { stateNamespace, pin }: Setting): Advice[] {
  const story = together[0]!;
  const { phase, halts, members } = story;
  const waitingFor = (cause: string): WorkloadId | undefined =>
    members.find(({ state, outcome }) => state === "waiting" && outcome.cause === cause)?.outcome;

  if (phase === "halted" || phase === "failing") {
    const [halt] = halts;
    const resume = halt && {
      text: "If the value is right, this spreads it",
      command: resumeCommand(halt, stateNamespace),
    };
    return [
      { text: `Next: correct ${abridged(together.map(faultOf))}` },
      ...(pin ? waysBack(story) : []),
      ...(resume ? [resume] : []),
    ];
  }

  if (phase === "stalled") {
    const silent = members.find(({ state }) => state !== "waiting" && state !== "done")?.outcome;
    const verb = silent?.cause === "check-unknown" ? "restamp explain" : "kubectl describe";
    const look = silent
      ? { text: `Next: see what keeps ${nameIn(story, silent)}`, command: `${verb} ${addressOf(silent)}` }
      : { text: "Next: find the workload that went first", command: "restamp status -A" };
    const next = waitingFor("stalled");
    const text = "To try the unproven value on one more workload";
    return [look, ...(next ? [{ text, command: `restamp approve ${addressOf(next)}` }] : [])];
  }

  const held = waitingFor("hold");
  if (!held) return [];
  const command = `restamp approve ${story.source.endsWith("*") ? addressOf(held) : `${story.source} -n ${held.namespace}`}`;
  return [{ text: `Next: remove ${settingKeys.hold}, or let this change through`, command }];
}

function waysBack({ source, namespaces, members, halts }: Story): Advice[] {
  // A Secret has versions only if it asks for them, which shows in the workloads that are pinned to one.
  const isKept = splitSourceId(source).kind === "ConfigMap" || members.some(({ outcome }) => outcome.runs);
  if (!isKept || source.endsWith("*")) return [];
  const failing = members.find(({ state }) => state === "failing")?.outcome;
  const namespace = failing?.namespace ?? halts[0]?.namespace;
  const subject = `${source} -n ${namespaces.find((each) => each === namespace) ?? namespaces[0]}`;
  return [
    { text: "The last good version", command: `restamp versions ${subject}` },
    ...(failing ? [{ text: "To go back to it meanwhile", command: `restamp rollback ${subject}` }] : []),
  ];
}

function faultOf(story: Story): string {
  const keys = keysOf(story);
  return keys.length === 0
    ? story.source
    : `the ${keys.length === 1 ? "key" : "keys"} ${abridged(keys)} in ${story.source}`;
}

function addressOf({ kind, name, namespace }: WorkloadId): string {
  return `${kind.toLowerCase()}/${name} -n ${namespace}`;
}

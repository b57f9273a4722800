import { describeFailure } from "../core/model/causes.ts";
import { phraseFor } from "../core/model/change.ts";
import { pathOf } from "../core/model/workload.ts";
import type { Story } from "../pass/stories.ts";
import { formatDuration, minute, second } from "../util/duration.ts";
import { groupBy, highest, lowest, unique } from "../util/lists.ts";
import { abridged, counted, isoTime, printable } from "../util/text.ts";
import { type Colour, isWide, type Layout, paint, paragraph, wrapped } from "./layout.ts";
import { nextSteps, type Setting } from "./next-steps.ts";
import { keysOf, nameIn, rowsText } from "./story-rows.ts";

export interface Moment extends Setting {
  now: number;
}

const indent = "  ";
/** The others get their heading alone. */
const mostStories = 5;
const mostFailures = 3;
const barLength = 20;

const phases: Record<Story["phase"], [word: string, colour: Colour]> = {
  halted: ["HALTED", "red"],
  failing: ["FAILING", "red"],
  stalled: ["STALLED", "red"],
  blocked: ["BLOCKED", "red"],
  rolling: ["rolling out", "cyan"],
  waiting: ["waiting", "yellow"],
  done: ["done", "green"],
};

/** Each change with what was written, what went wrong, who has it and what to do. An empty line follows each. */
export function storiesText(stories: Story[], moment: Moment, layout: Layout): string {
  const open = stories.filter(({ phase }) => phase !== "done");
  const together = [...groupBy(open, castOf).values()];
  const most = isWide(layout) ? Infinity : mostStories;
  const brief = [...together.slice(most), ...stories.filter(({ phase }) => phase === "done").map((each) => [each])];
  const rest = together.length > most ? paragraph("-o wide tells each of these in full", layout) : "";
  return [
    ...together.slice(0, most).map((some) => storyText(some, moment, layout)),
    brief.map((some) => headingText(some, moment.now, layout)).join("") + rest,
  ]
    .filter(Boolean)
    .map((text) => `${text}\n`)
    .join("");
}

/** A story in one line that changes only when a workload moves on, for a log. */
export function storyLine(story: Story): string {
  const { source, namespaces, phase, members } = story;
  const title = `${source} in ${abridged(namespaces)}: ${phases[phase][0]}`;
  if (phase === "done") return title;
  const states = (["failing", "rolling-back", "rolled-back", "stuck", "rolling", "soaking"] as const).flatMap(
    (state) => {
      const names = members.filter((each) => each.state === state).map(({ outcome }) => nameIn(story, outcome));
      return names.length > 0 ? `${abridged(names)} ${state.replace("-", " ")}` : [];
    },
  );
  const progress = [doneText(story), waveText(story)].filter(Boolean).join(", ");
  return [`${title}, ${progress}`, ...states].join("; ");
}

/** Sources that the same workloads are taking together, as after one deploy, are told together. */
function castOf({ source, namespaces, phase, members, halts }: Story): string {
  const cast = members.map(({ outcome, state }) => `${pathOf(outcome)} ${state}`).sort();
  return halts.length > 0 ? `${namespaces[0]}/${source}` : [phase, ...namespaces, ...cast].join();
}

function storyText(together: Story[], moment: Moment, layout: Layout): string {
  const story = together[0]!;
  const inner = { ...layout, width: layout.width - indent.length };
  const edits = together.map((each) => (together.length > 1 ? `${each.source}: ` : "") + editText(each, moment.now));
  const facts = [...edits.slice(0, isWide(layout) ? Infinity : mostFailures), ...failureTexts(story, layout)];
  const advice = nextSteps(together, moment).map(
    // A command stays on one line, so that it can be copied.
    ({ text, command }) =>
      command && text.length + command.length + 2 <= inner.width
        ? `${printable(`${text}: ${command}`)}\n`
        : paragraph(command ? `${text}:` : text, inner) + (command ? `${indent}${printable(command)}\n` : ""),
  );
  const body = [
    facts.map((text) => paragraph(text, inner)).join("") +
      (story.phase === "halted" ? "" : barText(story, moment.now, inner)),
    rowsText(story, moment.now, inner),
    advice.join(""),
  ];
  const lines = body.filter(Boolean).join("\n");
  return headingText(together, moment.now, layout) + lines.replace(/^(?=.)/gm, indent);
}

function headingText(together: Story[], now: number, layout: Layout): string {
  const { namespaces, phase, halts, members } = together[0]!;
  const [word, colour] = phases[phase];
  const times = halts.map(({ at }) => at);
  const since = halts.length > 0 ? ` ${ago(lowest(times, now), now)}` : "";
  const most = isWide(layout) ? Infinity : undefined;
  const sources = together.map(({ source }) => source);
  const title = `${abridged(sources, most)} in ${abridged(namespaces, most)}`;
  const has = (wanted: string): boolean => members.some(({ state }) => state === wanted);
  const back = has("rolling-back") ? ", rolling back" : has("rolled-back") && !has("failing") ? ", rolled back" : "";
  const text = `${title}: ${word}${since}${back}`;
  return wrapped(text, layout.width)
    .map((line) => `${paint(line.replace(`: ${word}`, `: ${paint(word, colour, layout)}`), "bold", layout)}\n`)
    .join("");
}

/** Such as `key port, written by argocd-controller at 12:00:04 UTC`. */
function editText(story: Story, now: number): string {
  const edits = story.members.flatMap(({ edit }) => edit ?? []);
  const keys = keysOf(story);
  const ofKeys = edits.flatMap((edit) => edit.keys ?? []).filter(({ name }) => keys.includes(name));
  const writers = unique((ofKeys.some(({ by }) => by) ? ofKeys : edits).flatMap(({ by }) => by ?? []));
  const at = highest(
    edits.map((edit) => edit.at ?? 0),
    0,
  );
  const how = edits.find((edit) => edit.how)?.how ?? "edited";
  const what = keys.length > 0 ? `${keys.length === 1 ? "key" : "keys"} ${abridged(keys, 5)}` : `it ${phraseFor(how)}`;
  const written = [writers.length > 0 && `by ${abridged(writers)}`, at > 0 && `at ${clockTime(at, now)}`].filter(
    Boolean,
  );
  return written.length > 0 ? `${what}, written ${written.join(" ")}` : what;
}

/** Workloads that failed in the same way share a line. */
function failureTexts(story: Story, layout: Layout): string[] {
  const { halts, members } = story;
  const ours = halts.filter(({ workload }) => workload !== undefined);
  const failures = new Map([
    ...members.flatMap(({ state, outcome }) =>
      state === "failing" ? [[nameIn(story, outcome), outcome.failing!.how] as const] : [],
    ),
    ...ours.map((halt) => [halt.workload && nameIn(story, halt), describeFailure(halt)] as const),
  ]);
  const lines = [...groupBy([...failures], ([, how]) => how)].map(([how, some]) =>
    some[0]![0] ? `${abridged(some.map(([name]) => name!))} failed: ${how}` : how,
  );
  const shown = isWide(layout) ? lines : lines.slice(0, mostFailures);
  const [copy] = ours.length === 0 ? halts : [];
  return [
    ...shown,
    ...(lines.length > shown.length ? [`and ${counted(lines.length - shown.length, "other failure")}`] : []),
    ...(copy ? [`a workload in another namespace failed with the same values: ${describeFailure(copy)}`] : []),
    ...(copy?.until === undefined ? [] : [`the halt ends by itself at ${isoTime(copy.until)}`]),
  ];
}

function barText(story: Story, now: number, layout: Layout): string {
  const { members, phase } = story;
  const cellsFor = (...states: string[]): number =>
    (barLength * members.filter(({ state }) => states.includes(state)).length) / members.length;
  const done = Math.floor(cellsFor("done"));
  const begun = Math.ceil(cellsFor("done", "failing", "stuck", "rolling", "soaking")) - done;
  const bar =
    paint("█".repeat(done), "green", layout) +
    paint("▒".repeat(begun), phases[phase][1], layout) +
    paint("·".repeat(barLength - done - begun), "dim", layout);
  const soakEnds = members.flatMap(({ state, soakEndsAt = 0 }) => (state === "soaking" ? soakEndsAt : []));
  const left = highest(soakEnds, 0) - now;
  const words = [
    doneText(story),
    waveText(story),
    left > 0 && `${formatDuration(Math.ceil(left / second) * second)} of soak left`,
  ]
    .filter(Boolean)
    .join(", ");
  return barLength + 3 + words.length <= layout.width ? `[${bar}] ${words}\n` : `[${bar}]\n${paragraph(words, layout)}`;
}

function waveText({ phase, wave }: Story): string | undefined {
  return phase === "rolling" && wave ? (wave === 1 ? "canary" : `wave ${wave}`) : undefined;
}

function doneText({ members }: Story): string {
  return `${members.filter(({ state }) => state === "done").length} of ${members.length} done`;
}

export function ago(time: number, now: number): string {
  const span = Math.max(0, now - time);
  return `${formatDuration(span - (span % (span < minute ? second : minute)))} ago`;
}

/** The date is left out while it is today's. */
function clockTime(time: number, now: number): string {
  const [day, clock] = isoTime(time).slice(0, -1).split("T");
  return `${clock} UTC${isoTime(now).startsWith(day!) ? "" : ` on ${day}`}`;
}

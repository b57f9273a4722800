import { pathOf } from "../core/model/workload.ts";
import { groupBy, unique } from "../util/lists.ts";
import { abridged, counted, oneLine } from "../util/text.ts";
import type { Notice } from "./notices.ts";
import type { Payload } from "../util/post.ts";

/** Twelve lines of at most 600 characters fit every sink's size limit. */
const maxLines = 12;

/** Summarizes any number of notices in one alert. Notices with the same reason share a line, and warnings go first. */
export function alertLines(notices: Notice[], additionalInfo?: string): string[] {
  const groups = [...groupBy(notices, ({ title, outcome }) => `${title} ${outcome.reason}`).values()];
  const isWarning = ([notice]: Notice[]): number => Number(notice!.type === "Warning");
  groups.sort((a, b) => isWarning(b) - isWarning(a) || b.length - a.length);

  const totals = [...groupBy(groups.flat(), ({ title }) => title)].map(([title, some]) => `${some.length} ${title}`);
  const left = groups.slice(maxLines).flat().length;
  return [
    `${additionalInfo ? `${additionalInfo} : ` : ""}Restamp: ${totals.join(", ")}`,
    ...groups.slice(0, maxLines).map(describe),
    ...(left > 0 ? [`and ${counted(left, "more workload")}`] : []),
  ].map(oneLine);
}

function describe(group: Notice[]): string {
  const { title, outcome } = group[0]!;
  return `${title} ${abridged(unique(group.map((notice) => pathOf(notice.outcome))))}: ${outcome.reason}`;
}

// Each sink has markup of its own. An alert quotes what tenants wrote, which must not link or mention anyone.

const sinks = new Map<string, (lines: string[]) => object>([
  ["slack", slack],
  ["teams", teams],
  ["gchat", googleChat],
]);

export function payloadFor(sink: string, lines: string[]): Payload {
  const message = sinks.get(sink)?.(lines);
  return message
    ? { contentType: "application/json", body: JSON.stringify(message) }
    : { contentType: "text/plain; charset=utf-8", body: lines.join("\n") };
}

function slack(lines: string[]): object {
  const escaped = lines.map((line) => line.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;"));
  const blocks = escaped.map((text) => ({ type: "section", text: { type: "plain_text", text, emoji: false } }));
  return { text: escaped.join("\n"), mrkdwn: false, blocks };
}

/** A TextBlock would render Markdown. A TextRun does not. */
function teams(lines: string[]): object {
  const body = lines.map((text) => ({ type: "RichTextBlock", inlines: [{ type: "TextRun", text }] }));
  const content = { type: "AdaptiveCard", version: "1.4", body };
  return { type: "message", attachments: [{ contentType: "application/vnd.microsoft.card.adaptive", content }] };
}

/** Google Chat has no escaping, so the text goes in a code block, without the characters that could end it. */
function googleChat(lines: string[]): object {
  const text = lines.join("\n").replaceAll("<", "‹").replaceAll(">", "›").replaceAll("`", "'");
  return { text: ["```", text, "```"].join("\n") };
}

import type { Payload } from "../util/post.ts";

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

/** Chat has no escapes, so the text goes in a code block that it cannot leave. */
function googleChat(lines: string[]): object {
  const text = lines.join("\n").replaceAll("<", "‹").replaceAll(">", "›").replaceAll("`", "'");
  return { text: ["```", text, "```"].join("\n") };
}

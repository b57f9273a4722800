import { commands } from "../src/cli/commands.ts";
import { flagOf } from "../src/cli/options/option.ts";
import { type Row, rowsOf } from "../src/cli/parse.ts";
import { groupBy, unique } from "../src/util/lists.ts";
import { type Files, readProjectFile } from "./files.ts";
import { withSection } from "./generated-section.ts";

const path = "docs/options.md";

function commandTable(): string {
  const lines = commands.map(
    (each) => `| \`restamp ${[each.name, each.arguments ?? []].flat().join(" ")}\` | ${each.summary} |\n`,
  );
  return `| Command | Does |\n|---|---|\n${lines.join("")}`;
}

type Use = Row & { command: string };

const takersOf = (uses: Use[]): string[] => unique(uses.map(({ command }) => command));

/** The commands that take most of a section's options are named once, above its table. A row says how it differs. */
function difference(takers: string[], usual: string[]): string {
  const [more, fewer] = [
    takers.filter((each) => !usual.includes(each)),
    usual.filter((each) => !takers.includes(each)),
  ];
  if (more.length + fewer.length === 0) return "";
  if (takers.length <= more.length + fewer.length) return `. Only for ${takers.join(", ")}`;
  return (more.length ? `. Also for ${more.join(", ")}` : "") + (fewer.length ? `. Not for ${fewer.join(", ")}` : "");
}

function line(uses: Use[], usual: string[]): string {
  const { key, option } = uses[0]!;
  const { short, placeholder, fallback, help, variables = [] } = option;
  const flag = `${short ? `-${short}, ` : ""}${flagOf(key)}${placeholder ? ` ${placeholder}` : ""}`;
  const notes = [
    fallback && fallback !== "false" ? `. Default: \`${fallback}\`` : "",
    ...variables.map((name) => `. Also \`${name}\``),
    difference(takersOf(uses), usual),
  ];
  const cells = [`\`${flag}\``, help.replaceAll("*", "\\*") + notes.join("")];
  return `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |\n`;
}

function section(title: string, uses: Use[]): string {
  const options = [...groupBy(uses, ({ key, option }) => `${key} ${option.help} ${option.placeholder}`).values()];
  const alike = [...groupBy(options.map(takersOf), (takers) => takers.join()).values()];
  const usual = alike.sort((a, b) => b.length - a.length)[0]![0]!;
  const whom = usual.length === commands.length ? "every command" : usual.join(", ");
  const lines = options.map((each) => line(each, usual));
  return `### ${title}\n\nFor ${whom}.\n\n| Option | Meaning |\n|---|---|\n${lines.join("")}`;
}

function optionTables(): string {
  const uses = commands.flatMap((command) => rowsOf(command).map((row) => ({ ...row, command: command.name })));
  return [...groupBy(uses, ({ title }) => title)].map(([title, some]) => section(title, some)).join("\n");
}

/** The page's prose is edited directly. Its tables of commands and options are generated. */
export function optionsPage(): Files {
  const page = withSection(readProjectFile(path), "commands", commandTable());
  return { [path]: withSection(page, "options", optionTables()) };
}

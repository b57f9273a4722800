import { commands } from "../src/cli/commands.ts";
import { flagOf } from "../src/cli/options/option.ts";
import { type Row, rowsOf } from "../src/cli/parse.ts";
import { groupBy } from "../src/util/lists.ts";
import { type Files, readProjectFile } from "./files.ts";
import { withSection } from "./generated-section.ts";

const path = "docs/options.md";

function commandTable(): string {
  const lines = commands.map(
    (each) => `| \`restamp ${[each.name, each.arguments ?? []].flat().join(" ")}\` | ${each.summary} |\n`,
  );
  return `| Command | Does |\n|---|---|\n${lines.join("")}`;
}

function line(uses: (Row & { command: string })[]): string {
  const { key, option } = uses[0]!;
  const { short, placeholder, fallback, help, variables = [] } = option;
  const flag = `${short ? `-${short}, ` : ""}${flagOf(key)}${placeholder ? ` ${placeholder}` : ""}`;
  const also = variables.map((name) => `. Also read from \`${name}\``).join("");
  const where = uses.length === commands.length ? "all" : uses.map(({ command }) => command).join(", ");
  const cells = [`\`${flag}\``, fallback ? `\`${fallback}\`` : "", help.replaceAll("*", "\\*") + also, where];
  return `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |\n`;
}

function optionTables(): string {
  const rows = commands.flatMap((command) => rowsOf(command).map((row) => ({ ...row, command: command.name })));
  const sections = [...groupBy(rows, ({ title }) => title)].map(([title, some]) => {
    const lines = [...groupBy(some, ({ key, option }) => `${key} ${option.help} ${option.placeholder}`).values()].map(
      line,
    );
    return `### ${title}\n\n| Option | Default | Meaning | Commands |\n|---|---|---|---|\n${lines.join("")}`;
  });
  return sections.join("\n");
}

/** The page's prose is edited directly. Its tables of commands and options are generated. */
export function optionsPage(): Files {
  const page = withSection(readProjectFile(path), "commands", commandTable());
  return { [path]: withSection(page, "options", optionTables()) };
}

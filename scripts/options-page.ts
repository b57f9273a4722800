import { commands } from "../src/cli/commands/table.ts";
import { flagOf, variableOf } from "../src/cli/options/option.ts";
import { type Row, rowsOf } from "../src/cli/parse.ts";
import { groupBy } from "../src/util/lists.ts";
import type { Files } from "./files.ts";

const introduction = `<!-- Generated from src/cli by \`npm run generate\`. -->
# Commands and options

| Command | Does |
|---|---|
${commands.map((each) => `| \`restamp ${[each.name, each.arguments ?? []].flat().join(" ")}\` | ${each.summary} |`).join("\n")}

- Every option is also a variable: \`${flagOf("maxRollouts")}\` is \`${variableOf("maxRollouts")}\`. A flag beats its variable.
- A switch is written \`--x\`, \`--x=false\` or \`--x false\`. A list is comma-separated, and may be repeated.
- A duration is Go's: \`90s\`, \`15m\`, \`1h30m\`. A selector is a Kubernetes label selector.
- [Reports](reports.md) has the outcomes, the JSON and the exit codes.
`;

function line(uses: (Row & { command: string })[]): string {
  const { key, option } = uses[0]!;
  const { short, placeholder, fallback, help, variables = [] } = option;
  const flag = `${short ? `-${short}, ` : ""}${flagOf(key)}${placeholder ? ` ${placeholder}` : ""}`;
  const also = variables.map((name) => `. Also read from \`${name}\``).join("");
  const where = uses.length === commands.length ? "all" : uses.map(({ command }) => command).join(", ");
  const cells = [`\`${flag}\``, fallback ? `\`${fallback}\`` : "", help.replaceAll("*", "\\*") + also, where];
  return `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |\n`;
}

export function optionsPage(): Files {
  const rows = commands.flatMap((command) => rowsOf(command).map((row) => ({ ...row, command: command.name })));
  const sections = [...groupBy(rows, ({ title }) => title)].map(([title, some]) => {
    const lines = [...groupBy(some, ({ key, option }) => `${key} ${option.help} ${option.placeholder}`).values()].map(
      line,
    );
    return `## ${title}\n\n| Option | Default | Meaning | Commands |\n|---|---|---|---|\n${lines.join("")}`;
  });
  return { "docs/options.md": [introduction, ...sections].join("\n") };
}

import { Command as Parser, CommanderError, Option as Flag } from "commander";
import { UsageError } from "../util/errors.ts";
import type { Command, Invocation } from "./command.ts";
import { commands } from "./commands.ts";
import { closingText, examplesText, isFeatured } from "./help.ts";
import { type Io, widthOf } from "./io.ts";
import { logging } from "./options/general.ts";
import { flagOf, givenTexts, type Option, resolve, type Values } from "./options/option.ts";
import { fromReloader, isSwitchValue, notesOnVariables } from "./reloader-spellings.ts";
import { version } from "./version.ts";

export interface ParsedCommandLine {
  command: Command;
  args: string[];
  options: Values<typeof logging>;
  texts: Invocation<unknown>["texts"];
  /** Messages about Reloader flags and variables that have no effect. */
  notes: string[];
}

export interface Row {
  key: string;
  title: string;
  option: Option<unknown>;
}

const description = "Restarts Kubernetes workloads whose ConfigMaps or Secrets changed.";

const firstSteps: Command["examples"] = [
  ["What is changing, what is stuck, and what to do about it", "restamp status"],
  ["What a pass would restart", "restamp reconcile --dry-run"],
];

export function rowsOf({ groups }: Command): Row[] {
  return [...groups, logging].flatMap(({ title, options }) =>
    Object.entries<Option<unknown>>(options).map(([key, option]) => ({ key, title, option })),
  );
}

/** What the command line asks for. `undefined` when that was help or the version, which has been printed. */
export function parseCommandLine(args: string[], io: Io): ParsedCommandLine | undefined {
  const showsAll = args.includes("--help-all");
  const words = args.map((word) => (word === "--help-all" ? "--help" : word));
  const { argv, notes } = fromReloader(withCommand(words, io));
  if (argv[0] === "run") notes.push(...notesOnVariables(io.env));
  let parsed: ParsedCommandLine | undefined;
  const program = new Parser("restamp")
    .description(description)
    .version(version)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ writeOut: (text) => void io.stdout.write(text), writeErr: () => undefined })
    .configureHelp({ optionTerm: ({ flags }) => flags.replace(" [on]", ""), helpWidth: widthOf(io) })
    .helpCommand(false)
    .addHelpText("before", examplesText(firstSteps))
    .addHelpText("after", "\nrestamp COMMAND --help has examples and options for each.");

  for (const command of commandsFor(argv[0])) {
    const rows = rowsOf(command);
    const parser = program.command(`${command.name} ${command.arguments ?? ""}`.trim()).description(command.summary);
    const takesRef = command.arguments?.includes("KIND/NAME") === true;
    parser.allowExcessArguments(takesRef);
    for (const row of rows) {
      const flag = toFlag(row);
      parser.addOption(showsAll ? flag.helpGroup(`${row.title}:`) : flag.hideHelp(!isFeatured(command, row.key)));
    }
    parser.addHelpOption(new Flag("-h, --help").hideHelp());
    parser.addHelpText("before", examplesText(command.examples)).addHelpText("after", closingText(command, showsAll));
    parser.action(() => {
      const given = parser.opts<Record<string, string[] | undefined>>();
      const values = rows.map(({ key, option }) => [key, resolve(key, option, given[key], io.env)]);
      const texts = rows.map(({ key, option }) => [key, givenTexts(key, option, given[key], io.env)] as const);
      parsed = {
        command,
        texts: Object.fromEntries(texts.flatMap(([key, some]) => (some ? [[key, some]] : []))),
        args: takesRef ? asOneRef(command, parser.args) : parser.args,
        notes,
        options: Object.fromEntries(values) as ParsedCommandLine["options"],
      };
    });
  }

  try {
    program.parse(withSwitchValues(argv), { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.code === "commander.help" && error.exitCode !== 0) {
      throw new UsageError(`name a command: ${commands.map(({ name }) => name).join(", ")}; see restamp --help`);
    }
    if (error.code === "commander.unknownOption") refuseOthersOption(argv[0], error);
    if (error.exitCode !== 0) throw new UsageError(usageMessageOf(error));
  }
  return parsed;
}

/** Only the general help needs every command, and declaring all their options takes a while. */
function commandsFor(first: string | undefined): readonly Command[] {
  const named = commands.filter(({ name }) => name === first);
  return named.length > 0 || first === "--version" || first === "-V" ? named : commands;
}

/**
 * Reloader has no commands, so a container whose image was swapped starts with flags alone, or with nothing.
 * A person who types the bare name wants help, and not a loop over whatever cluster their kubeconfig names.
 */
function withCommand(argv: string[], { stdout, env }: Io): string[] {
  const [first] = argv;
  if (first === undefined) return [stdout.isTTY && !env.KUBERNETES_SERVICE_HOST ? "--help" : "run"];
  return first.startsWith("-") && !["-h", "--help", "-V", "--version"].includes(first) ? ["run", ...argv] : argv;
}

/** kubectl takes `deploy web` for `deploy/web`. */
function asOneRef({ name }: Command, args: string[]): string[] {
  if (args.length < 2) return args;
  if (args.length === 2 && !args[0]!.includes("/")) return [args.join("/")];
  throw new UsageError(`too many arguments for '${name}', which takes one KIND/NAME`);
}

/** An option that is spelt right needs no guess at what was meant. */
function refuseOthersOption(name: string | undefined, { message }: CommanderError): void {
  const flag = /unknown option '(--[\w-]+)/.exec(message)?.[1];
  const takers = commands.filter((each) => rowsOf(each).some(({ key }) => flagOf(key) === flag));
  if (takers.length === 0 || takers.some((each) => each.name === name)) return;
  throw new UsageError(`${flag} has no effect on ${name}. It is for ${takers.map((each) => each.name).join(", ")}`);
}

/** Commander's message without the value of an unknown flag, which may be a credential. */
function usageMessageOf({ message }: CommanderError): string {
  return message
    .replace(/^error: /, "")
    .replace(/^(unknown option '[^=\s]*)[=\s].*'/s, "$1'")
    .replace(
      /^too many arguments for 'run'\..*/,
      "unexpected argument: the command must come first, and a value must follow its flag",
    )
    .replaceAll("\n", " ");
}

function toFlag({ key, option }: Row): Flag {
  const { short, placeholder, help, fallback } = option;
  const term = `${short ? `-${short}, ` : ""}${flagOf(key)} ${placeholder ? `<${placeholder}>` : "[on]"}`;
  const suffix = fallback === undefined || fallback === "false" ? "" : ` (default: ${fallback})`;
  return new Flag(term, help + suffix).argParser((text: string, earlier: string[] | undefined) => [
    ...(earlier ?? []),
    text,
  ]);
}

/** Rewrites each switch as `--x=value`, so that `--x false` works and no other argument is taken as its value. */
function withSwitchValues(argv: string[]): string[] {
  const rows = commands.filter(({ name }) => name === argv[0]).flatMap(rowsOf);
  const switches = new Set(rows.filter(({ option }) => !option.placeholder).map(({ key }) => flagOf(key)));
  const args = [...argv];
  for (let index = 0; index < args.length && args[index] !== "--"; index++) {
    // kubectl's spellings.
    if (rows.some(({ key }) => key === "namespaces"))
      args[index] = args[index]!.replace(/^--namespace(?==|$)/, "--namespaces");
    const short = rows.find(({ option }) => !option.placeholder && option.short && args[index] === `-${option.short}`);
    if (short) args[index] = flagOf(short.key);
    if (!switches.has(args[index]!)) continue;
    const hasValue = isSwitchValue(args[index + 1]);
    args[index] += `=${hasValue ? args.splice(index + 1, 1)[0]!.toLowerCase() : "true"}`;
  }
  return args;
}

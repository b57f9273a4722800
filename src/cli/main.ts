import { exitCodes } from "../report/exit-code.ts";
import { messageOf, UsageError } from "../util/errors.ts";
import { printable } from "../util/text.ts";
import type { Io } from "./io.ts";
import { parseCommandLine, type ParsedCommandLine } from "./parse.ts";
import { startProgress } from "./progress.ts";

/** Runs a command line and resolves to its exit code. Whatever goes wrong is one line on stderr. */
export async function main(argv: string[], io: Io): Promise<number> {
  try {
    const parsed = parseCommandLine(argv, io);
    return parsed ? await run(parsed, io) : exitCodes.done;
  } catch (error) {
    io.stderr.write(`error: ${printable(messageOf(error))}\n`);
    return exitCodeFor(error);
  }
}

async function run({ command, args, options, texts, notes }: ParsedCommandLine, io: Io): Promise<number> {
  const [{ createLogger }, { Screen }] = await Promise.all([import("../util/logger.ts"), import("./screen.ts")]);
  const screen = new Screen(io.stdout);
  const { stderr, report, stop } = startProgress(io.stderr, io.stderr.isTTY === true && options.logFormat === "text");
  const log = createLogger(options.logLevel, options.logFormat, {
    isTTY: io.stderr.isTTY,
    write: (text) => screen.above(() => stderr.write(text)),
  });
  for (const note of notes) log.info(note);
  const progress = (activity: string | undefined): void => (activity === undefined ? stop() : report(activity, log));
  try {
    // The cast is safe: the options were parsed from this command's groups, which the table's type cannot express.
    return await command.run({ options: options as never, texts, args, io, log, screen, progress });
  } catch (error) {
    log.error(io.signal.aborted ? "stopped before the work was done" : messageOf(error));
    return exitCodeFor(error);
  } finally {
    stop();
    screen.close();
  }
}

function exitCodeFor(error: unknown): number {
  return error instanceof UsageError ? exitCodes.badUsage : exitCodes.failed;
}

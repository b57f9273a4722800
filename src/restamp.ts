#!/usr/bin/env node
import { main } from "./cli/main.ts";

// Left alone, V8 lets its heap grow to four times what is live, in a pod whose limit is set by the peak.
// Not at once: a changed flag voids the compiled code that Node ships for its own modules.
setTimeout(() => process.getBuiltinModule("node:v8").setFlagsFromString("--heap-growing-percent=25"), 1000).unref();

const stop = new AbortController();
// Once each, so that a second signal ends the process at once.
for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => stop.abort());
// A reader such as `head` may close the pipe early.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") process.exitCode = 1;
  });
}

const { env, stdout, stderr } = process;
const io = { env, stdout, stderr, cwd: process.cwd(), stdin: () => process.stdin, signal: stop.signal };
const exitCode = await main(process.argv.slice(2), io);
process.exitCode ??= exitCode;

// Exiting at once would cut a long report short on a pipe. Never exiting would wait on a silent proxy's socket.
stdout.write("", () => setTimeout(() => process.exit(), 1000).unref());

/** Bad usage or a bad input file: one line for the user, and exit code 2. */
export class UsageError extends Error {}

/** Text that does not parse. Whoever catches it adds the flag or annotation that it came from. */
export class ParseError extends Error {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Users' text for a message: quoted, on one line, and short however long the original is. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 79)}…` : text);
}

/** Node's code for a system error, such as `ENOENT`. */
export function codeOf(error: unknown): string {
  return String((error as NodeJS.ErrnoException | undefined)?.code ?? "unknown error");
}

/** Whether one side rejected a certificate or the protocol. A retry would fail in the same way. */
export function isTlsRejection(error: unknown): boolean {
  return /CERT|^UNABLE_TO_|^INVALID_(CA|PURPOSE)$|^ERR_SSL_|^EPROTO$/.test(codeOf(error));
}

/** The same for text that was limited when it came in. */
export function quoteWhole(text: string): string {
  return JSON.stringify(text);
}

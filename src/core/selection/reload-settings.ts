// An annotation gives only a name from a fixed list, or a scheme, a port and a path. Nothing in it is ever run.

import { ParseError, quote } from "../../util/errors.ts";

/** Each with its number on Linux. The signals that stop a process are left out. */
export const reloadSignals = { SIGHUP: 1, SIGUSR1: 10, SIGUSR2: 12, SIGWINCH: 28 } as const;

export interface SignalSetting {
  container?: string;
  signal: keyof typeof reloadSignals;
}

export interface UrlSetting {
  scheme: "http" | "https";
  /** A number, or the name of a port. */
  port: string;
  path: string;
}

/** `SIGHUP`, `HUP` or `nginx:SIGHUP`. */
export function parseSignal(text: string): SignalSetting {
  const [, container, name = text] = /^(?:([a-z0-9-]{1,63}): ?)?(?:SIG)?(\w+)$/i.exec(text.trim()) ?? [];
  const signals = Object.keys(reloadSignals) as SignalSetting["signal"][];
  const signal = signals.find((each) => each === `SIG${name.toUpperCase()}`);
  if (!signal) throw new ParseError(`${quote(text)} is not one of ${signals.join(", ")}, or CONTAINER:SIGNAL`);
  return { container, signal };
}

/**
 * `:9090/-/reload` or `https://:8443/reload`. The path becomes part of a URL of the API server, so it may not lead out
 * of the pod's.
 */
export function parseReloadUrl(text: string): UrlSetting {
  const pattern =
    /^(?:(?:(https?):\/\/)?(?:localhost|127\.0\.0\.1|(?=:)))?:?([a-z0-9-]{1,15})(\/[\w.~/-]{0,200}(?:\?[\w=&.-]{0,200})?)?$/;
  const [, scheme, port, path = "/"] = pattern.exec(text.trim()) ?? [];
  if (!port || /\/\.\.?(\/|\?|$)|\/\//.test(path)) {
    throw new ParseError(
      `${quote(text)} is not a port and a path, such as :9090/-/reload or https://:8443/reload. It takes no host`,
    );
  }
  return { scheme: scheme === "https" ? "https" : "http", port, path };
}

export interface Timings {
  /** How long a first attempt may go without a byte. It doubles with each retry, so a slow answer gets through. */
  stallMs: number;
  /** One attempt, body included. The API server gives up on a request after 60 s. */
  attemptMs: number;
  /** After this long without a byte, the server is unreachable and every waiting request fails. */
  silenceMs: number;
  retries: number;
  /** No retry starts later than this after the first attempt. */
  retryWindowMs: number;
  minBackoffMs: number;
  maxBackoffMs: number;
  maxRetryAfterMs: number;
  /** How often token and certificate files are read again. */
  rereadMs: number;
  /** The deadline of a credential plugin, which may be waiting for someone to sign in. */
  pluginMs: number;
  /** The least time between two runs of a plugin that fails, or whose credentials are refused. */
  pluginPauseMs: number;
  /** About when the server is asked to end a watch. */
  watchMs: number;
}

export const defaultTimings: Timings = {
  stallMs: 15_000,
  attemptMs: 65_000,
  silenceMs: 12_000,
  retries: 6,
  retryWindowMs: 60_000,
  minBackoffMs: 100,
  maxBackoffMs: 2_000,
  maxRetryAfterMs: 10_000,
  rereadMs: 60_000,
  pluginMs: 60_000,
  pluginPauseMs: 10_000,
  watchMs: 300_000,
};

export function inSeconds(ms: number): string {
  return `${Number((ms / 1000).toFixed(2))}s`;
}

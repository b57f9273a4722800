// The text of a pod's annotation `restamp.io/reload`.

import type { PodReload, Token } from "../model/workload.ts";
import { formatToken } from "./template.ts";

/** `writtenAt` makes each write a change, which is what prompts the kubelet. */
export function formatReload(token: Token, { step, at, writtenAt, refused, lost }: PodReload): string {
  const extras = Object.entries({ refused, lost }).flatMap(([name, value]) => (value ? `${name}=${value}` : []));
  return [formatToken(token), step, Math.floor(at), Math.floor(writtenAt), ...extras].join(" ");
}

const pattern = /^\w+-(\d+) (prompted|sent|done) (\d+) (\d+)(?: refused=(\d+))?(?: lost=(\d+))?/;

export function parseReload(text: string | undefined): PodReload | undefined {
  const [, count, step, at, writtenAt, refused = 0, lost = 0] = pattern.exec(text ?? "") ?? [];
  if (!step) return undefined;
  return {
    count: Number(count),
    step: step as PodReload["step"],
    at: Number(at),
    writtenAt: Number(writtenAt),
    refused: Number(refused),
    lost: Number(lost),
  };
}

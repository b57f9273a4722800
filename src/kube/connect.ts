import type { Logger } from "../util/logger.ts";
import type { Api } from "./api.ts";
import { Client } from "./client.ts";
import { openCredentials } from "./credentials.ts";
import type { RequestRecord } from "./http.ts";
import { type KubeconfigOptions, locate } from "./locate.ts";
import { defaultTimings, type Timings } from "./timings.ts";
import { Transport } from "./transport.ts";

export interface ConnectOptions extends KubeconfigOptions {
  userAgent: string;
  log: Logger;
  /** Called once for each attempt. */
  onRequest?: (record: RequestRecord) => void;
  timings?: Partial<Timings>;
}

/** Finds the cluster and loads its credentials. It sends no request. */
export async function connect(options: ConnectOptions): Promise<Api> {
  const settings = { ...options, timings: { ...defaultTimings, ...options.timings } };
  const target = await locate(options);
  const credentials = await openCredentials(target, settings);
  return new Client(new Transport(target.url, credentials, settings), target.namespace);
}

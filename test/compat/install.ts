import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { Sandbox } from "../support/namespace.ts";
import { answer, type FaultProxy, type Match, type Recorded } from "../support/proxy.ts";
import { passArgs, type Program, type Report, reportOf, restamp } from "../support/restamp.ts";
import { env } from "../unit/repo/manifests/folder.ts";

/** Restamp's own Lease, Events, key and state. */
const bookkeeping = /\/(leases|events|selfsubject\w+)(\/|$)|\/(configmaps|secrets)(\/restamp-[\w-]+)?$/;
const isUserWrite: Match = ({ method, path }) => method !== "GET" && !bookkeeping.test(path);

/** Restamp installed in one namespace. Its flags stay the same when `program` is swapped for another version. */
export class Install {
  readonly flags: string[] = [];
  /** By default today's code. */
  program?: Program;
  private readonly receiver = createServer((_request, response) => response.end());

  constructor(
    readonly ns: Sandbox,
    readonly proxy: FaultProxy,
  ) {}

  async pass(...args: string[]): Promise<Report> {
    const { ns, program, flags } = this;
    return reportOf(await restamp([...passArgs(ns), ...flags, ...args], { program, env }));
  }

  /** A pass through the proxy, with the writes that it made or tried to make to users' objects. */
  async watchedPass(...args: string[]): Promise<Report & { writes: Recorded[] }> {
    const earlier = this.proxy.requests.length;
    const report = await this.pass("--kubeconfig", this.proxy.kubeconfig, ...args);
    return { ...report, writes: this.proxy.requests.slice(earlier).filter(isUserWrite) };
  }

  /** A pass that dies at the first matching request: no write to a user's object arrives from then on. */
  async dieAt(match: Match): Promise<Report> {
    let [armed, dead] = [true, false];
    const isLost: Match = (request) => armed && (dead ||= match(request)) && isUserWrite(request);
    this.proxy.intercept(isLost, answer(400), Infinity);
    return this.watchedPass().finally(() => (armed = false));
  }

  /** The URL of a webhook that accepts every request. */
  async webhook(): Promise<string> {
    await once(this.receiver.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${(this.receiver.address() as AddressInfo).port}`;
  }

  async close(): Promise<void> {
    this.receiver.close();
    await this.proxy.close();
  }
}

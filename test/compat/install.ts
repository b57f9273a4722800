import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { Sandbox } from "../support/namespace.ts";
import { answer, type FaultProxy, type Match, type Recorded } from "../support/proxy.ts";
import { passArgs, type Program, type Report, reportOf, restamp } from "../support/restamp.ts";
import { env } from "../unit/repo/manifests/folder.ts";

/** Restamp's own Lease, Events, key and state. Any other write reaches a user's object. */
const bookkeeping = /\/(leases|events|selfsubject\w+)(\/|$)|\/(configmaps|secrets)(\/restamp-[\w-]+)?$/;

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

  /** One pass, with the writes that it made or tried to make to users' objects. */
  async pass(...args: string[]): Promise<Report & { writes: Recorded[] }> {
    const { ns, proxy, program, flags } = this;
    const earlier = proxy.requests.length;
    const scope = passArgs({ name: ns.name, kubeconfig: proxy.kubeconfig });
    const report = reportOf(await restamp([...scope, ...flags, ...args], { program, env }));
    const writes = proxy.requests.slice(earlier).filter(({ method, path }) => method !== "GET" && !bookkeeping.test(path));
    return { ...report, writes };
  }

  /** A pass that dies at the first matching request: no write to a user's object arrives from then on. */
  async dieAt(match: Match): Promise<Report> {
    let [armed, dead] = [true, false];
    const isLost: Match = (request) =>
      armed && (dead ||= match(request)) && request.method !== "GET" && !bookkeeping.test(request.path);
    this.proxy.intercept(isLost, answer(400), Infinity);
    return this.pass().finally(() => (armed = false));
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

import { expect } from "vitest";
import type { Fleet } from "../cluster/strategies/git/fleet.ts";
import type { FaultProxy, Recorded } from "../support/proxy.ts";
import { passArgs, type Report, reportOf, restamp } from "../support/restamp.ts";
import { eventually, type Sandbox } from "../support/sandbox.ts";
import { env } from "../unit/repo/manifests/folder.ts";

/** Any pass may take the Lease, record Events, ask about its rights, and try to make a key that it may not keep. */
function isWrite({ method, path, status }: Recorded): boolean {
  const isRefusedKey = status === 403 && path.endsWith("/secrets");
  return method !== "GET" && !isRefusedKey && !/\/(leases|events|selfsubject\w+)(\/|$)/.test(path);
}

/** Today's Restamp, installed over what an earlier release left. */
export class Install {
  /** The namespace that has Restamp's own objects. */
  readonly ns: Sandbox;

  constructor(
    readonly scope: Sandbox[],
    private readonly kubeconfig: string,
    readonly proxy: FaultProxy,
    readonly git: Fleet,
    readonly flags: string[],
  ) {
    this.ns = scope[0]!;
  }

  async pass(...args: string[]): Promise<Report> {
    const { ns, kubeconfig, flags } = this;
    const base = passArgs({ name: ns.name, kubeconfig });
    return reportOf(await restamp([...base, ...this.scopeFlags, ...flags, ...args], { env }));
  }

  /** A pass through the proxy, with the writes that it made or tried to make. */
  async watchedPass(...args: string[]): Promise<Report & { writes: Recorded[] }> {
    const earlier = this.proxy.requests.length;
    const report = await this.pass("--kubeconfig", this.proxy.kubeconfig, ...args);
    return { ...report, writes: this.proxy.requests.slice(earlier).filter(isWrite) };
  }

  /** Runs one of the operator's commands, which must succeed, and returns its JSON. */
  async command(...args: string[]): Promise<any> {
    const { kubeconfig, name } = this.ns;
    const result = await restamp([...args, "--kubeconfig", kubeconfig, "--state-namespace", name, "-o", "json"]);
    expect(result.code, result.stderr).toBe(0);
    return JSON.parse(result.stdout);
  }

  async history(): Promise<object[]> {
    return (await this.command("history", ...this.scopeFlags)).entries;
  }

  /** A stamp raises a Deployment's generation, and it looks unfinished until its controller has seen that. */
  async controllersCaughtUp(): Promise<void> {
    await eventually(async () => {
      for (const ns of this.scope) {
        for (const { metadata, status } of await ns.list("Deployment")) {
          expect(status.observedGeneration).toBe(metadata.generation);
        }
      }
    });
  }

  private get scopeFlags(): string[] {
    return this.scope.flatMap(({ name }) => ["-n", name]);
  }
}

import { testWithCrds } from "../cluster/core/kinds/crds.ts";
import { Fleet } from "../cluster/strategies/git/fleet.ts";
import { shareConnectionsTo } from "../support/connection-pool.ts";
import { scratchDirectory } from "../support/control-plane/scratch.ts";
import type { Cluster } from "../support/control-plane/start.ts";
import { startProxy } from "../support/proxy.ts";
import { Sandbox } from "../support/sandbox.ts";
import { Install } from "./install.ts";
import type { Recording } from "./recordings.ts";
import type { State } from "./states/state.ts";

/** Starts a control plane that holds the recordings. `upgrade` installs today's code over one of them. */
export function testWithReplay(recordings: Recording[]) {
  const sandboxes = new Map<string, Sandbox>();

  async function createNamespaces(cluster: Cluster): Promise<void> {
    for (const [name, annotations] of recordings.flatMap(({ namespaces }) => Object.entries(namespaces))) {
      const ns = await Sandbox.create(cluster, name);
      await ns.api.patch(`/api/v1/namespaces/${name}`, { metadata: { annotations } });
      sandboxes.set(name, ns);
    }
  }

  const stored = recordings.flatMap(({ objects }) => objects);
  return testWithCrds({ stored, prepare: createNamespaces }).extend<{
    upgrade: (recording: Recording, state: State) => Promise<Install>;
  }>({
    // eslint-disable-next-line no-empty-pattern -- vitest reads a fixture's dependencies from this pattern
    upgrade: async ({}, use) => {
      const cleanups: (() => unknown)[] = [];
      await use(async ({ namespaces, manifest }, state) => {
        const scope = Object.keys(namespaces).map((name) => sandboxes.get(name)!);
        const ns = scope[0]!;
        const kubeconfig = state.rights ? await ns.kubeconfigFor(state.rights) : ns.kubeconfig;
        const proxy = await startProxy(ns.cluster, kubeconfig);
        const scratch = scratchDirectory("restamp-test-");
        cleanups.push(scratch.remove, shareConnectionsTo(proxy.server), proxy.close);
        const git = new Fleet(ns, scratch.path);
        if (manifest) await git.start({ "cluster/apps.yaml": manifest });
        const flags = [...(state.flags ?? []), ...(manifest ? git.flags : [])];
        const install = new Install(scope, kubeconfig, proxy, git, flags);
        await state.prepare?.(install);
        return install;
      });
      for (const cleanup of cleanups) await cleanup();
    },
  });
}

import { testWithCrds } from "../cluster/core/kinds/crds.ts";
import { Fleet } from "../cluster/strategies/git/fleet.ts";
import { scratchDirectory } from "../support/control-plane/scratch.ts";
import { type Recorded, startProxy } from "../support/proxy.ts";
import { Install } from "./install.ts";

export const testWithInstall = () =>
  testWithCrds().extend<{ install: Install; git: Fleet }>({
    install: async ({ ns }, use) => {
      const install = new Install(ns, await startProxy(ns.cluster, ns.kubeconfig));
      await use(install);
      await install.close();
    },
    git: async ({ ns }, use) => {
      const scratch = scratchDirectory("restamp-test-");
      await use(new Fleet(ns, scratch.path));
      scratch.remove();
    },
  });

export const describeWrite = ({ method, path, body }: Recorded): string => `${method} ${path} ${body}`;

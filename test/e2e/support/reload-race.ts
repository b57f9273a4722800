import { eventually } from "../../support/eventually.ts";
import type { Sandbox } from "../../support/namespace.ts";
import { configMap } from "../../support/objects.ts";
import { loads, reloading } from "./reloading.ts";

/** The arguments of the loop that takes part. */
export const raceArgs = ["run", "--allow-reload=signal", "--settle=0s"];

export interface RaceTimes {
  /** Seconds from the edit until the app that Restamp reloads has loaded the new value. */
  reloaded: number;
  /** The same for an app that is left to the kubelet, and watches its file. */
  unprompted: number;
}

const patience = { timeout: 180_000 };

/** Starts two apps on one ConfigMap. Returns the function that edits it, and times both. */
export async function prepareRace(ns: Sandbox, source: string): Promise<() => Promise<RaceTimes>> {
  const [prompted, alone] = [`${source}-prompted`, `${source}-alone`];
  const polling = { env: [{ name: "POLLING", value: "1" }] };
  await ns.apply(
    configMap(source, { value: "1" }),
    reloading(prompted, { "restamp.io/strategy": "signal" }, { source }),
    reloading(alone, { "reloader.stakater.com/auto": "false" }, { source, container: polling }),
  );
  await Promise.all([prompted, alone].map((name) => ns.rolledOut("Deployment", name)));
  await eventually(async () => {
    const { annotations } = (await ns.get("Deployment", prompted)).metadata;
    if (!annotations["restamp.io/stamp"]) throw new Error(`The loop has not adopted ${prompted}`);
  }, patience);

  return async () => {
    const editedAt = Date.now();
    await ns.apply(configMap(source, { value: "2" }));
    const secondsFor = (name: string): Promise<number> =>
      eventually(async () => {
        const load = (await loads(ns, name)).flat().find(({ value }) => value === "2");
        if (!load) throw new Error(`${name} has not loaded the new value`);
        return (load.at - editedAt) / 1000;
      }, patience);
    return { reloaded: await secondsFor(prompted), unprompted: await secondsFor(alone) };
  };
}

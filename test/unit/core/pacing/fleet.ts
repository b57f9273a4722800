import { configMap } from "../../../support/objects.ts";
import { Scene } from "../../../support/scene.ts";

export const auto = { "reloader.stakater.com/auto": "true" };
/** The defaults, which the tests' environment turns off. */
export const waves = ["--canary=1", "--soak=30s"];

/** Stamped workloads `w00`, `w01` and so on, which share the ConfigMap `app`. */
export function fleet(size: number, options: (index: number) => any = () => ({})) {
  const scene = new Scene();
  const change = (data: Record<string, string>, metadata = {}) => scene.write(configMap("app", data, metadata)).tick(1);
  change({ value: "A", other: "1" });
  const actors = Array.from({ length: size }, (_, index) => {
    const { annotations, ...rest } = options(index);
    return scene.add(`w${String(index).padStart(2, "0")}`, {
      annotations: { ...auto, ...annotations },
      envFrom: ["ConfigMap/app"],
      ...rest,
    });
  });
  scene.pass();
  const set = (value: string, metadata = {}) => change({ value, other: "1" }, metadata);
  /** The indexes of the workloads that one pass restarts. */
  const restarts = (...args: string[]) =>
    scene.outcomes(...waves, ...args).flatMap((outcome, index) => (outcome === "restarted" ? index : []));
  const finish = (indexes: number[]) => (scene.tick(1), indexes.forEach((index) => actors[index]!.finishRollout()));
  const exits = (index: number, count: number, ranFor = 12_000) =>
    Object.assign(actors[index]!.pods[0]!, {
      restartedAt: scene.now,
      lastCrash: { container: "app", exitCode: 1, at: scene.now, ranFor, count },
    });
  return { scene, change, set, actors, restarts, finish, exits };
}

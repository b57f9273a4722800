import type { Metadata, WorkloadOptions } from "../../../support/objects.ts";
import { csiVolume, mounting } from "./builders.ts";

// What users of Reloader rely on, as data. Every case sees the same sources, and each step edits some of them.

/** `app`, `matched`, `ignored`, `app-config-1` and `labelled` are edited, in each of the three kinds of source. */
export const sources: Record<string, Metadata> = {
  app: {},
  matched: { annotations: { "reloader.stakater.com/match": "true" } },
  ignored: { annotations: { "reloader.stakater.com/ignore": "true" } },
  "app-config-1": {},
  labelled: { labels: { reload: "yes" } },
  still: {},
};

export type Step = "ConfigMap" | "Secret" | "SecretProviderClass";
export const [cm, secret, csi] = ["ConfigMap", "Secret", "SecretProviderClass"] as const;

/** A workload, and the kinds of source whose edit must restart it. */
export type Cases = Record<string, [WorkloadOptions, ...Step[]]>;

const domain = "reloader.stakater.com";
export const auto = { [`${domain}/auto`]: "true" };
export const autoOff = { [`${domain}/auto`]: "false" };
const search = { [`${domain}/search`]: "true" };
export const named = (step: Step, list: string) => ({ [`${step.toLowerCase()}.${domain}/reload`]: list });
const typedAuto = (step: Step) => ({ [`${step.toLowerCase()}.${domain}/auto`]: "true" });
const excluding = (step: Step, list: string) => ({
  [`${step.toLowerCase()}${step === csi ? "es" : "s"}.exclude.${domain}/reload`]: list,
});

/** It takes the source of this name in all three kinds. */
export function using(name: string, annotations?: Record<string, string>): WorkloadOptions {
  return { ...mounting(csiVolume(name)), envFrom: [`${cm}/${name}`, `${secret}/${name}`], annotations };
}

function inInitContainer({ container, pod }: WorkloadOptions): WorkloadOptions {
  return { pod: { ...pod, initContainers: [{ name: "init", image: "app:1", ...container }] } };
}

function stylesOf(step: typeof cm | typeof secret): Record<string, WorkloadOptions> {
  const field = step === cm ? "configMap" : "secret";
  const whole = { container: { envFrom: [{ [`${field}Ref`]: { name: "app" } }] } };
  const volume = mounting({ [field]: step === cm ? { name: "app" } : { secretName: "app" } });
  const projected = (...parts: object[]) => mounting({ projected: { sources: parts } });
  const sidecar = (container: object) => ({ name: "sidecar", image: "app:1", ...container });
  return {
    envfrom: whole,
    key: { container: { env: [{ name: "V", valueFrom: { [`${field}KeyRef`]: { name: "app", key: "value" } } }] } },
    volume,
    projected: projected({ [field]: { name: "app" } }),
    mixed: projected({ [field]: { name: "app" } }, { [step === cm ? "secret" : "configMap"]: { name: "still" } }),
    "init-env": inInitContainer(whole),
    "init-mount": inInitContainer(volume),
    shared: { pod: { containers: [{ ...sidecar(whole.container), name: "app" }, sidecar(whole.container)] } },
    sidecar: { pod: { containers: [{ name: "app", image: "app:1" }, sidecar(whole.container)] } },
  };
}

const styles = [cm, secret].flatMap((step) =>
  Object.entries(stylesOf(step)).flatMap(([style, options]) => [
    [`named-${step.toLowerCase()}-${style}`, [{ ...options, annotations: named(step, "app") }, step]],
    [`auto-${step.toLowerCase()}-${style}`, [{ ...options, annotations: auto }, step]],
  ]),
);

export const checklist: Cases = {
  ...Object.fromEntries(styles),
  auto: [using("app", auto), cm, secret, csi],
  "auto-off": [using("app", autoOff)],
  "auto-other-source": [using("still", auto)],
  "auto-and-named": [using("still", { ...auto, ...named(cm, "app") }), cm],
  "no-annotation": [using("app")],
  "typed-configmap": [using("app", typedAuto(cm)), cm],
  "typed-secret": [using("app", typedAuto(secret)), secret],
  "typed-csi": [using("app", typedAuto(csi)), csi],
  "named-csi": [using("app", named(csi, "app")), csi],
  "csi-init-mount": [{ ...inInitContainer(mounting(csiVolume("app"))), annotations: auto }, csi],
  "several-names": [{ annotations: { ...named(cm, "still, app"), ...named(secret, "app,still") } }, cm, secret],
  pattern: [{ annotations: { ...named(cm, "app-config-.*"), ...named(secret, "app-config-.*") } }, cm, secret],
  "pattern-other": [using("app", { ...named(cm, "sti.*"), ...named(secret, "app-secret-.*") })],
  ignored: [using("ignored", { ...auto, ...named(cm, "ignored") })],
  "search-match": [using("matched", search), cm, secret, csi],
  "search-alone": [using("app", search)],
  "match-alone": [using("matched")],
  "exclude-configmap": [using("app", { ...auto, ...excluding(cm, "app") }), secret, csi],
  "exclude-secret": [using("app", { ...auto, ...excluding(secret, "app") }), cm, csi],
  "exclude-csi": [using("app", { ...auto, ...excluding(csi, "app") }), cm, secret],
  "exclude-other": [using("app", { ...auto, ...excluding(cm, "still") }), cm, secret, csi],
  "template-auto": [{ ...using("app"), templateAnnotations: auto }, cm, secret, csi],
  "template-named": [{ ...using("app"), templateAnnotations: named(cm, "app") }, cm],
  "template-search": [{ ...using("matched"), templateAnnotations: search }, cm, secret, csi],
  "template-exclude": [{ ...using("app", typedAuto(cm)), templateAnnotations: excluding(cm, "app") }],
  "both-levels": [{ ...using("app", named(cm, "app")), templateAnnotations: named(cm, "app") }, cm],
};

import { parseCustomKind } from "../../core/kinds/custom.ts";
import { parseDuration } from "../../util/duration.ts";
import { commaList } from "../../util/lists.ts";
import { parseChoice } from "../../util/scalars.ts";
import { selector } from "./cluster.ts";
import { choice, list, optional, toggle, value } from "./option.ts";

/** Which sources a workload depends on. These mean the same on a cluster and in files. */
export const selection = {
  title: "Selection",
  options: {
    config: optional("FILE", String, "Central rules, which act as if objects carried the annotations that they give"),
    allowReload: list(
      "STRATEGIES",
      (text) => parseChoice(text, ["signal", "http"]),
      "signal, http or both: the ways in which workloads may ask to be reloaded in place",
    ),
    rerunJobs: toggle(
      "Run a Job or CronJob when its config changes, as Reloader does, unless restamp.io/rerun says otherwise",
    ),
    wave: toggle("Read Wave's annotations too"),
    contentAnnotations: value(
      "KEYS",
      commaList,
      "k8s-sidecar-target-directory",
      "Annotations that count as content on a source that is chosen by name or label. A lone comma is none",
    ),
    autoReloadAll: toggle('Treat every workload as if it had auto: "true", unless it says "false"'),
    resourceLabelSelector: selector("Only ConfigMaps and Secrets with these labels"),
    resourcesToIgnore: list(
      "KINDS",
      (text) => parseChoice(text, ["configmaps", "secrets"]),
      "configmaps or secrets. That kind is never read",
    ),
    ignoredWorkloadTypes: list("KINDS", String, "Kinds of workload that are never read, such as jobs"),
    isArgoRollouts: toggle("Look after Argo Rollouts too"),
    customKind: list(
      "GROUP/VERSION/KIND:PATH",
      parseCustomKind,
      "Look after this kind too. PATH leads to its pod template, such as spec.template",
    ),
    enableCsiIntegration: toggle("Treat the SecretProviderClasses of the Secrets Store CSI driver as sources"),
  },
};

export const verdict = {
  title: "Verdict",
  options: {
    reloadOnCreate: toggle("Restart when an optional or named source appears", true),
    reloadOnDelete: toggle("Restart when an optional or named source is deleted", true),
    trustPodAge: toggle("Skip a restart when the pods are newer than the change", true),
    firstSightWindow: value(
      "DURATION",
      parseDuration,
      "1h",
      "How recent a write must be to restart a workload that has no stamp yet",
    ),
    // Not taken from the table of strategies, which would load all of the pass before the command line is parsed.
    reloadStrategy: choice(["annotations", "env-vars", "evict"], "How to restart"),
  },
};

import { own } from "../core/model/objects.ts";

// Translates Reloader's flags and value syntax into Restamp's, so that the parser needs no special cases for them.

export interface Translation {
  argv: string[];
  /** One for each flag that was left out, saying why. */
  notes: string[];
}

/** Reloader reads a list as a line of CSV, and its chart counts on that to remove the quotes that it adds. */
function unquoted(text: string): string {
  return text.replaceAll('"', "");
}

/** `k:v` is `k=v`, and `k:*` and `k=*` ask for the key alone. No label holds a colon or a star. */
function modernSelector(text: string): string {
  return unquoted(text)
    .replace(/(?<=\w)[:=]\*(?=\s*(,|$))/g, "")
    .replaceAll(":", "=");
}

const levels = { warning: "warn", panic: "fatal" };

const translators: Record<string, (text: string) => string> = {
  "--namespaces": unquoted,
  "--namespaces-to-ignore": unquoted,
  "--resources-to-ignore": unquoted,
  "--ignored-workload-types": unquoted,
  "--namespace-selector": modernSelector,
  "--resource-label-selector": modernSelector,
  "--log-level": (text) => own(levels, text.toLowerCase()) ?? text,
};

const noProfiler = "pprof profiles Go programs, and Restamp is not one";

export const ignoredFlags: Record<string, { isSwitch?: true; why: string }> = {
  "--sync-after-restart": { isSwitch: true, why: "every pass finds what changed while Restamp was down" },
  "--enable-ha": { isSwitch: true, why: "passes always take turns through a Lease, so any number of replicas is safe" },
  "--enable-pprof": { isSwitch: true, why: noProfiler },
  "--pprof-addr": { why: noProfiler },
  "--pause-deployment-time-annotation": { why: "a pause-period is timed in the stamp, and no Deployment is paused" },
};

export function isSwitchValue(word: string | undefined): boolean {
  return /^(true|false)$/i.test(word ?? "");
}

export function fromReloader(given: readonly string[]): Translation {
  const [words, argv, notes] = [[...given], [] as string[], new Set<string>()];
  while (words.length > 0 && words[0] !== "--") {
    const word = words.shift()!.replace(/^--is-argo-rollouts/i, (flag) => flag.toLowerCase());
    const [, flag = "", attached] = /^(--[^=]+)(?:=(.*))?$/s.exec(word) ?? [];
    const [translate, ignored] = [own(translators, flag), own(ignoredFlags, flag)];

    if (ignored) {
      if (attached === undefined && (!ignored.isSwitch || isSwitchValue(words[0]))) words.shift();
      notes.add(`${flag} has no effect: ${ignored.why}`);
    } else if (translate && (attached ?? words[0]) !== undefined) {
      const text = translate(attached ?? words.shift()!);
      // An empty list of namespaces leaves the scope to KUBERNETES_NAMESPACE, and must not widen it to the cluster.
      if (text !== "" || flag !== "--namespaces") argv.push(`${flag}=${text}`);
    } else argv.push(word);
  }
  return { argv: [...argv, ...words], notes: [...notes] };
}

export function notesOnVariables(env: NodeJS.ProcessEnv): string[] {
  const set = ["RELOADER_NAMESPACE", "RELOADER_DEPLOYMENT_NAME"].filter((name) => env[name]);
  return set.map((name) => `${name} has no effect: Restamp writes no ConfigMap, so there is no reloader-meta-info`);
}

import { basename, join, relative } from "node:path";
import picomatch from "picomatch";
import { unique } from "../../util/lists.ts";
import { ancestry, isInside } from "../manifests/files.ts";
import type { Skipped } from "../manifests/manifest.ts";
import { notManifest, rulesAdvice } from "../manifests/objects.ts";
import { textOf } from "./build.ts";
import type { BuildGraph } from "./graph.ts";
import type { NotRendered } from "./not-rendered.ts";
import type { Revision } from "./revision.ts";

// A changed file that no build turns into objects may be the input of a tool that Restamp does not know.

/** Documentation, and the settings of editors, linters and CI. Anything else may be an input. */
export const isPlainlyNoInput: (name: string) => boolean = picomatch(
  [
    "**/*.{md,mdx,md.gotmpl,rst,adoc,png,jpg,jpeg,gif,svg,webp,ico,pdf,drawio,excalidraw}",
    "**/{README,LICENSE,LICENCE,COPYING,NOTICE,CHANGELOG,AUTHORS,MAINTAINERS,OWNERS,OWNERS_ALIASES,CODEOWNERS}{,.txt}",
    "**/{.gitignore,.gitkeep,.keep,.gitattributes,.editorconfig,.sops.yaml,renovate.json,renovate.json5}",
    "**/{ci/*-values.yaml,tests/*_test.yaml}",
    ".{github,gitlab,gitea,forgejo,circleci,woodpecker,husky,vscode,idea,devcontainer,renovate,mise}/**",
    ".!(env*|argocd-source*|sourceignore)",
  ],
  { dot: true, nocase: true },
);

/** The files that Helm reads in any chart. It reads another only where a template asks for it. */
const chartMember = /^((templates|charts|crds)\/|(Chart|requirements)\.|values\.(yaml|schema\.json)$|\.helmignore$)/;

export interface Change {
  names: string[];
  /** The files that were read as manifests in either revision, and held none. */
  skipped: Skipped[];
  /** The paths of the builds that are already listed as not analysed. */
  admitted: Set<string>;
  /** Whether a ConfigMap or a Secret changed, which a manifest that cannot be read may use. */
  hasChangedSource: boolean;
}

/** The changed files whose effect is not known, and what neither revision could read. */
export function untracedFiles(graphs: [base: BuildGraph, head: BuildGraph], change: Change): NotRendered[] {
  const isInScope = (name: string): boolean =>
    !isPlainlyNoInput(name) &&
    graphs.some(({ options }) => options.paths.some((path) => isInside(join(options.revision.root, name), path)));
  // A manifest that is commented out has no objects, which is an answer.
  const holdsMore = ({ reason, text }: Skipped): boolean => reason !== notManifest || /^[ \t]*(?!---|#)\S/m.test(text);
  const skipped = new Map(change.skipped.filter(holdsMore).map((file) => [file.where, file]));
  const tracers = graphs.map((graph) => tracerOf(graph, change.admitted));

  const untraced = change.names.flatMap((where): NotRendered[] => {
    const file = skipped.get(where);
    if (file ? isPlainlyNoInput(where) : !isInScope(where) || tracers.some((isTraced) => isTraced(where))) return [];
    const reason = file
      ? (rulesAdvice(file) ?? `skipped as ${file.reason}`)
      : "no kustomization, chart or application reads it";
    return [{ where, reason, state: "left", reach: "changed" }];
  });

  const [before, after] = graphs.map(({ options }) => options.revision.omitted);
  const omitted = unique([...before!.keys(), ...after!.keys()])
    .filter(isInScope)
    .map((where): NotRendered => {
      const [old, now] = [before!.get(where), after!.get(where)];
      const isSame = old?.version !== undefined && old.version === now?.version;
      const mayUseChange = change.hasChangedSource && /\.(ya?ml|json)$/.test(where);
      return {
        where,
        reason: (now ?? old)!.reason,
        state: "left",
        reach: !isSame ? "changed" : mayUseChange ? "reached" : "none",
      };
    });
  return [...untraced, ...omitted];
}

/** Tells whether a build reads a file. That it is given the whole folder does not prove it. */
function tracerOf({ nodes, options: { revision } }: BuildGraph, admitted: Set<string>): (name: string) => boolean {
  const plans = new Map([...nodes.values()].flatMap(({ plan }) => plan.paths.map((path) => [path, plan] as const)));
  return (name) => {
    const file = join(revision.root, name);
    return [...ancestry(file)].some((path) => {
      const plan = plans.get(path);
      if (!plan) return false;
      if (path === file) return true;
      if (revision.typeOf(join(path, "Chart.yaml"))) return isReadByChart(revision, path, relative(path, file));
      return admitted.has(path) || plan.text().includes(basename(name));
    });
  };
}

function isReadByChart(revision: Revision, chart: string, name: string): boolean {
  if (chartMember.test(name)) return true;
  const members = revision.filesIn(chart).filter((file) => /^(templates\/|values\.yaml$)/.test(relative(chart, file)));
  const text = textOf(revision, members);
  const globs = [...text.matchAll(/\.Files\.Glob +"([^"]+)"/g)].map(([, glob]) => glob!);
  return (
    text.includes(".Files") &&
    (text.includes(name.replace(/\/.*/, "/")) || picomatch.isMatch(name, globs, { bash: true }))
  );
}

import { basename, dirname, join } from "node:path";
import picomatch from "picomatch";
import { isFields } from "../../../core/model/objects.ts";
import { unique } from "../../../util/lists.ts";
import { ancestry } from "../../manifests/files.ts";
import type { Manifest, Output } from "../../manifests/manifest.ts";
import { RenderError, Unavailable } from "../../manifests/render.ts";
import { dig, type Fields, fieldsAt, listAt, mergePatch, textAt } from "../../manifests/tree.ts";
import type { Build, BuildContext } from "../build.ts";
import { renderGoTemplates } from "../go-templates.ts";
import { gitRefOf } from "./application.ts";

interface GeneratorContext extends BuildContext {
  isGoTemplate: boolean;
  /** Collects the files that a git generator reads. */
  paths: string[];
}

/** What the ApplicationSet controller creates: an Application for each set of parameters. */
export function applicationSetBuild(by: Manifest, context: BuildContext): Build {
  const spec = fieldsAt(by.object, "spec");
  const paths: string[] = [];
  const generating = { ...context, paths, isGoTemplate: spec.goTemplate === true };

  const render = async (): Promise<Output> => {
    const objects: Manifest[] = [];
    for (const generator of listAt(spec, "generators")) {
      const template = mergePatch(spec.template, dig(generator, typeOf(generator), "template") ?? {});
      const templates = { template, patch: spec.templatePatch };
      for (const filled of await fill(templates, await generate(generator, generating), generating)) {
        const patch = context.revision.workspace.parse(textAt(filled, "patch") ?? "", "templatePatch");
        const head = { apiVersion: by.apiVersion, kind: "Application" };
        const object = { ...fieldsAt(mergePatch(dig(filled, "template"), patch ?? {})), ...head };
        objects.push({ ...by, ...head, name: textAt(object, "metadata", "name") ?? "", object });
      }
    }
    return { objects };
  };
  return {
    where: by.where,
    namespace: by.namespace,
    settings: spec,
    plan: () => ({ tool: "none", paths, folders: [], text: () => "", listsFiles: true, render }),
  };
}

function typeOf(generator: unknown): string {
  return Object.keys(fieldsAt(generator)).find((key) => key !== "selector") ?? "empty";
}

async function generate(generator: unknown, context: GeneratorContext): Promise<Fields[]> {
  const type = typeOf(generator);
  const generateAll = new Map([
    ["list", fromList],
    ["git", fromGit],
    ["matrix", fromMatrix],
  ]).get(type);
  if (!generateAll) throw new Unavailable(`it has a ${type} generator; only list, git and matrix are rendered`);
  const all = await generateAll(fieldsAt(generator, type), context);
  return all.filter((parameters) => isSelected(flatten(parameters), dig(generator, "selector")));
}

function fromList({ elements, elementsYaml }: Fields, { revision }: GeneratorContext): Promise<Fields[]> {
  const more = typeof elementsYaml === "string" ? revision.workspace.parse(elementsYaml, "elementsYaml") : [];
  return Promise.resolve([...listAt(elements), ...listAt(more)].map((element) => fieldsAt(element)));
}

async function fromGit(git: Fields, context: GeneratorContext): Promise<Fields[]> {
  const { remotes, isGoTemplate } = context;
  const isFiles = listAt(git, "directories").length === 0;
  const rules = listAt(git, isFiles ? "files" : "directories");
  const first = textAt(rules, 0, "path") ?? ".";
  const isLocal = remotes.isLocal(gitRefOf(git), first.replace(/^[*/]+$/, "./*"), context.revision);
  const revision = isLocal ? context.revision : await remotes.git(gitRefOf(git), first, context.revision);

  // In a pattern for files, as in Git's own, `*` also matches a slash. Hidden folders are never listed.
  const matcher = (exclude: boolean): ((name: string) => boolean) =>
    picomatch(
      rules.filter((rule) => (dig(rule, "exclude") === true) === exclude).flatMap((rule) => textAt(rule, "path") ?? []),
      isFiles ? { bash: true, dot: true } : { noglobstar: true },
    );
  const [isIncluded, isExcluded] = [matcher(false), matcher(true)];
  const candidates = isFiles ? revision.names : unique(revision.names.flatMap((name) => [...ancestry(dirname(name))]));
  const found = candidates.filter((name) => name !== "." && isIncluded(name) && !isExcluded(name)).sort();

  const prefix = textAt(git, "pathParamPrefix");
  const all = found.flatMap((name) => {
    const file = join(revision.root, name);
    if (isFiles && isLocal) context.paths.push(file);
    const path = pathParameters(isFiles ? dirname(name) : name, isFiles ? basename(name) : undefined, isGoTemplate);
    const contents = isFiles ? [revision.document(file) ?? {}].flat() : [{}];
    return contents.map((content) => ({ ...fieldsAt(content), ...(prefix ? { [prefix]: path } : path) }));
  });
  if (!git.values) return all;
  return (await fill(git.values, all, context)).map((values, index) => ({ ...all[index], values }));
}

function pathParameters(folder: string, filename: string | undefined, isGoTemplate: boolean): Fields {
  const normalized = (name: string): string =>
    name
      .toLowerCase()
      .replace(/[^-a-z0-9.]/g, "-")
      .slice(0, 253)
      .replace(/^[-.]+|[-.]+$/g, "");
  const segments = folder.split("/");
  const names = {
    basename: basename(folder),
    basenameNormalized: normalized(basename(folder)),
    ...(filename === undefined ? {} : { filename, filenameNormalized: normalized(filename) }),
  };
  if (isGoTemplate) return { path: { path: folder, ...names, segments } };
  return {
    ...flatten({ path: names }),
    path: folder,
    ...Object.fromEntries(segments.map((each, at) => [`path[${at}]`, each])),
  };
}

/** The second generator may use the parameters of the first, whose values win a clash. */
async function fromMatrix({ generators }: Fields, context: GeneratorContext): Promise<Fields[]> {
  const [first, second, ...others] = listAt(generators);
  if (!second || others.length > 0) throw new RenderError("a matrix generator takes exactly two generators");
  const outer = await generate(first, context);
  // `values` is filled in later, when the second generator's own parameters are known too.
  const { values, ...settings } = fieldsAt(second, typeOf(second));
  const filled = await fill({ ...fieldsAt(second), [typeOf(second)]: settings }, outer, context);
  const pairs: Fields[] = [];
  for (const [index, generator] of filled.entries()) {
    for (const inner of await generate(generator, context)) pairs.push(fieldsAt(mergePatch(inner, outer[index])));
  }
  if (!values) return pairs;
  return (await fill({ values }, pairs, context)).map((more, index) => fieldsAt(mergePatch(more, pairs[index])));
}

function isSelected(labels: Record<string, string>, selector: unknown): boolean {
  const equalities = Object.entries(fieldsAt(selector, "matchLabels")).map(([key, value]) => ({
    key,
    operator: "In",
    values: [value],
  }));
  return [...equalities, ...listAt(selector, "matchExpressions")].every((requirement) => {
    const [value, operator = ""] = [dig(labels, textAt(requirement, "key") ?? ""), textAt(requirement, "operator")];
    const holds = operator.endsWith("In")
      ? listAt(requirement, "values")
          .map(String)
          .includes(value as string)
      : value !== undefined;
    return holds !== operator.includes("Not");
  });
}

function flatten(value: unknown, prefix = ""): Record<string, string> {
  if (typeof value !== "object" || value === null) return { [prefix]: String(value) };
  const parts = Object.entries(value).map(([key, item]) => flatten(item, prefix ? `${prefix}.${key}` : key));
  return Object.fromEntries(parts.flatMap((part) => Object.entries(part)));
}

const functions = { normalize: `{{ regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}` };

/** One copy of a value for each set of parameters, with every string and key in it rendered as a template. */
async function fill(value: unknown, all: Fields[], { isGoTemplate, revision }: GeneratorContext): Promise<unknown[]> {
  if (!isGoTemplate) {
    return all
      .map((each) => flatten(each))
      .map((parameters) =>
        mapStrings(value, (text) =>
          text.replace(/\{\{(.*?)\}\}/g, (tag, name: string) => (dig(parameters, name.trim()) as string) ?? tag),
        ),
      );
  }
  const templates: string[] = [];
  mapStrings(value, (text) => (text.includes("{{") && templates.push(text), text));
  if (templates.length === 0 || all.length === 0) return all.map(() => value);
  const results = await renderGoTemplates(templates, all, functions, revision.workspace);
  return results.map((texts) => mapStrings(value, (text) => texts[templates.indexOf(text)] ?? text));
}

function mapStrings(value: unknown, replace: (text: string) => string): unknown {
  if (typeof value === "string") return replace(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, replace));
  if (!isFields(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [replace(key), mapStrings(item, replace)]));
}

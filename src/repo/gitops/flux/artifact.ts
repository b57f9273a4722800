import { writeFileSync } from "node:fs";
import { basename, dirname, join, normalize, relative } from "node:path";
import picomatch from "picomatch";
import { quote } from "../../../util/errors.ts";
import { unique } from "../../../util/lists.ts";
import { ancestry, isInside } from "../../manifests/files.ts";
import { isKind, type Manifest } from "../../manifests/manifest.ts";
import { RenderError } from "../../manifests/render.ts";
import { fieldsAt, listAt, textAt } from "../../manifests/tree.ts";
import type { Plan } from "../build.ts";
import { Revision } from "../revision.ts";
import { ignoreRulesOf } from "./ignore.ts";
import { merged } from "./values.ts";

/** One copy operation of an ArtifactGenerator. Its paths start at the top of the source and of the artifact. */
export interface Copy {
  alias: string;
  from: string;
  to: string;
  exclude: string[];
  strategy?: string;
}

export function isArtifactGenerator(manifest: Manifest): boolean {
  return isKind(manifest, "source.extensions.fluxcd.io", "ArtifactGenerator");
}

/** The ExternalArtifacts that a generator makes, by name. */
export function artifactsOf({ object }: Manifest, revision: Revision): Map<string, Copy[]> {
  const pattern = textAt(object, "spec", "pathPattern");
  const artifacts = (pattern ? capturesOf(pattern, revision) : [new Map<string, string>()]).flatMap((captures) => {
    const filled = (value: unknown, key: string): string =>
      (textAt(value, key) ?? "").replace(/\{(\w+)\}/g, (whole, name: string) => captures.get(name) ?? whole);
    const copyOf = (copy: unknown): Copy => {
      const [, alias = "", from = ""] = /^@([^/]*)\/(.*)/.exec(filled(copy, "from")) ?? [];
      const to = filled(copy, "to").replace(/^@artifact/, ".");
      return { alias, from, to, exclude: listAt(copy, "exclude").map(String), strategy: textAt(copy, "strategy") };
    };
    return listAt(object, "spec", "artifacts").map(
      (artifact) => [filled(artifact, "name").toLowerCase(), listAt(artifact, "copy").map(copyOf)] as const,
    );
  });
  return new Map(artifacts);
}

/** For each folder that a pattern such as `@repo/apps/{app}` matches, the values of its placeholders. */
function capturesOf(pattern: string, { names }: Revision): Map<string, string>[] {
  const glob = pattern.replace(/^@[^/]*\/|\/$/g, "");
  const keys = [...glob.matchAll(/\{(\w+)\}/g)].map(([, key]) => key!);
  const matcher = picomatch.makeRe(glob.replace(/\{\w+\}/g, "*") || ".", { capture: true });
  return unique(names.flatMap((name) => [...ancestry(dirname(name))])).flatMap((folder) => {
    const match = matcher.exec(folder);
    return match ? new Map(keys.map((key, at) => [key, match[at + 1]!])) : [];
  });
}

/** An ExternalArtifact: files of the repository under other paths. Reports name them as the repository does. */
export class Artifact extends Revision {
  private readonly repository: Revision;
  /** The repository's files that each name comes from. There are several where they are merged. */
  private readonly origins: Map<string, string[]>;

  static of(repository: Revision, copies: Copy[], source: Manifest | undefined): Artifact {
    const { keeps } = ignoreRulesOf(repository, source);
    const names = [...repository.names, ...repository.links.keys()].filter((name) => {
      const path = join(repository.root, name);
      return repository.typeOf(path) === "file" && keeps(path);
    });
    const origins = new Map<string, string[]>();
    for (const copy of copies) {
      const isToFolder =
        copy.to.endsWith("/") || [...origins.keys()].some((name) => name.startsWith(`${normalize(copy.to)}/`));
      for (const [from, to] of placed(copy, names, isToFolder)) {
        origins.set(to, [...((copy.strategy === "Merge" && origins.get(to)) || []), join(repository.root, from)]);
      }
    }
    return new Artifact(repository, origins);
  }

  private constructor(repository: Revision, origins: Map<string, string[]>) {
    const { workspace } = repository;
    const stored = (files: string[]): string => {
      if (files.length === 1) return workspace.files.locate(files[0]!)!;
      const file = join(workspace.folder(), "merged.yaml");
      writeFileSync(file, JSON.stringify(files.map((each) => fieldsAt(repository.document(each))).reduce(merged)));
      return file;
    };
    super(workspace.folder(), new Map([...origins].map(([name, files]) => [name, { file: stored(files) }])), workspace);
    [this.repository, this.origins] = [repository, origins];
  }

  override nameOf(path: string): string {
    const [origin] = this.originsOf(path);
    return origin === undefined ? super.nameOf(path) : this.repository.nameOf(origin);
  }

  /** The plan with the repository's paths, by which a change is traced to it. */
  traced(plan: Plan): Plan {
    const [paths, folders] = [plan.paths, plan.folders].map((all) => all.flatMap((path) => this.originsOf(path)));
    return { ...plan, paths: paths!, folders: folders! };
  }

  /** A folder comes from where its kustomization or chart does, and from wherever else it has files from. */
  private originsOf(path: string): string[] {
    const name = super.nameOf(path);
    if (this.typeOf(path) !== "folder") return this.origins.get(name) ?? [];
    const inside = [...this.origins].filter(([each]) => name === "." || isInside(each, name));
    const [main, [file] = []] =
      inside.find(([each]) => /^(kustomization|Chart)\b/.test(relative(name, each))) ?? inside[0] ?? [];
    if (main === undefined || file === undefined) return [];
    const folder = join(dirname(file), relative(dirname(main), name));
    const others = inside.flatMap(([, files]) => files).filter((each) => !isInside(each, folder));
    return [...(isInside(folder, this.repository.root) ? [folder] : []), ...others];
  }
}

/** Each file that a copy takes, and its name in the artifact. */
function placed({ from, to, exclude }: Copy, names: string[], isToFolder: boolean): [from: string, to: string][] {
  const source = normalize(from).replace(/\/$/, "");
  const isGlob = /[*?[]/.test(source);
  const top = isGlob ? dirname(source.replace(/[*?[].*/, "_")) : source;
  const isMatch = isGlob ? picomatch(source, { dot: true }) : (name: string): boolean => name === source;
  const isExcluded = picomatch(exclude.filter(Boolean), { dot: true });

  const taken = names.filter((name) => [...ancestry(name)].some((up) => isMatch(up)));
  if (taken.length === 0) throw new RenderError(`its ArtifactGenerator copies ${quote(from)}, which matches no file`);
  const targetOf = (name: string): string => {
    // Only `folder/**` drops the folder. Any other glob keeps the whole path of what it matches.
    if (isGlob) return join(to, source === `${top}/**` ? relative(top, name) : name);
    return name !== source || isToFolder ? join(to, relative(dirname(source), name)) : normalize(to);
  };
  const pairs = taken
    .filter((name) => ![name, relative(top, name), basename(name)].some((each) => each && isExcluded(each)))
    .map((name): [string, string] => [name, targetOf(name)]);
  if (pairs.some(([, target]) => /^(\.\.\/|\/)/.test(target)))
    throw new RenderError(`${quote(to)} is outside the artifact`);
  return pairs;
}

/** A plan that was made in a source's files, in the terms of the repository. */
export function inRepository(files: Revision, plan: Plan): Plan {
  return files instanceof Artifact ? files.traced(plan) : plan;
}

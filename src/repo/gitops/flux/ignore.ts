import { dirname, join, relative } from "node:path";
import ignore from "ignore";
import { isInside } from "../../manifests/files.ts";
import type { Manifest } from "../../manifests/manifest.ts";
import { textAt } from "../../manifests/tree.ts";
import type { Revision } from "../revision.ts";

/** What source-controller leaves out of an artifact unless the source has its own `ignore`. */
const ignoredByDefault = [
  ".github/",
  ".circleci/",
  ".travis.yml",
  ".gitlab-ci.yml",
  ".goreleaser.yml",
  ".sops.yaml",
  ".flux.yaml",
];

export interface IgnoreRules {
  /** The `.sourceignore` files. */
  files: string[];
  /** A folder's path ends in a slash. */
  keeps: (path: string) => boolean;
}

export function ignoreRulesOf(revision: Revision, source: Manifest | undefined): IgnoreRules {
  const { root, names, workspace } = revision;
  const own = textAt(source?.object, "spec", "ignore");
  return workspace.once(`ignore ${root} ${own}`, () => {
    const files = names.filter((name) => /(^|\/)\.sourceignore$/.test(name)).map((name) => join(root, name));
    const filters = [
      { top: root, filter: ignore().add(own ?? ignoredByDefault) },
      ...files.map((file) => ({ top: dirname(file), filter: ignore().add(revision.text(file)) })),
    ];
    const keeps = (path: string): boolean =>
      !filters.some(({ top, filter }) => {
        const name = isInside(path, top) && relative(top, path);
        return name && filter.ignores(path.endsWith("/") ? `${name}/` : name);
      });
    return { files, keeps };
  });
}

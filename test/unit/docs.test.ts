import { existsSync, readdirSync } from "node:fs";
import { posix } from "node:path";
import { parsers } from "prettier/plugins/markdown";
import { expect, test } from "vitest";
import { inProject, readProjectFile } from "../../scripts/files.ts";

const notOurs = new Set([".git", "node_modules", "dist"]);

function filesIn(folder: string): string[] {
  return readdirSync(inProject(folder), { withFileTypes: true })
    .filter(({ name }) => !notOurs.has(name))
    .flatMap((entry) => {
      const path = posix.join(folder, entry.name);
      return entry.isDirectory() ? filesIn(path) : [path];
    });
}

const flatten = (node: any): any[] => [node, ...(node.children ?? []).flatMap(flatten)];
const nodesOf = (markdown: string) => flatten(parsers.markdown.parse(markdown, {} as any));

/** The anchors that GitHub gives a page's headings. It numbers those that repeat. */
function anchorsOf(markdown: string): string[] {
  const slugs = nodesOf(markdown)
    .filter(({ type }) => type === "heading")
    .map((heading) => flatten(heading).reduce((text, { value = "" }) => text + value, ""))
    .map((text) =>
      text
        .toLowerCase()
        .replace(/[^\p{L}\p{N} _-]/gu, "")
        .replaceAll(" ", "-"),
    );
  return slugs.map((slug, index) => {
    const repeats = slugs.slice(0, index).filter((earlier) => earlier === slug).length;
    return repeats ? `${slug}-${repeats}` : slug;
  });
}

function linksOf(markdown: string): string[] {
  return nodesOf(markdown)
    .filter(({ type }) => ["link", "image", "definition"].includes(type))
    .map(({ url }) => url)
    .filter((url) => !URL.canParse(url));
}

const files = filesIn(".");
const pages = files.filter((path) => path.endsWith(".md"));
const anchors = new Map(pages.map((path) => [path, anchorsOf(readProjectFile(path))]));

function resolves(from: string, link: string): boolean {
  const [file, anchor] = link.split("#").map(decodeURIComponent);
  const path = file ? posix.join(posix.dirname(from), file) : from;
  if (path.startsWith("../") || !existsSync(inProject(path))) return false;
  return !anchor || (anchors.get(path)?.includes(anchor) ?? true);
}

const brokenLinks = (from: string, markdown: string) => linksOf(markdown).filter((link) => !resolves(from, link));

test.for(pages)("every relative link and anchor in %s resolves", (path) => {
  expect(brokenLinks(path, readProjectFile(path))).toEqual([]);
});

test("a link to a missing file or heading is found, and one in code is not a link", () => {
  const markdown = "[a](gone.md) [b](docs/install.md#gone) [c](#gone) [d](docs/install.md#rights) `[e](code.md)`";
  expect(brokenLinks("README.md", markdown)).toEqual(["gone.md", "docs/install.md#gone", "#gone"]);
});

test("the README links to every page of the manual", () => {
  const manual = pages.filter((path) => path.startsWith("docs/"));
  expect(linksOf(readProjectFile("README.md"))).toEqual(expect.arrayContaining(manual));
});

test.for(["ARCHITECTURE.md", "CONTRIBUTING.md"])("every path that %s names in its prose exists", (page) => {
  const paths = nodesOf(readProjectFile(page))
    .filter(({ type, value }) => type === "inlineCode" && /^(src|scripts|test)\/[\w/.-]*$/.test(value))
    .map(({ value }) => value);
  expect(paths).not.toEqual([]);
  expect(paths.filter((path) => !existsSync(inProject(path)))).toEqual([]);
});

test("every page that the source, scripts and manifests name exists", () => {
  const broken = files
    .filter((path) => /^(src|scripts|manifests|kustomize|jobs)\//.test(path))
    .flatMap((path) =>
      (readProjectFile(path).match(/(?<![\w/])docs\/[\w-]+\.md(#[\w-]+)?/g) ?? [])
        .filter((link) => !resolves("README.md", link))
        .map((link) => `${path}: ${link}`),
    );
  expect(broken).toEqual([]);
});

import { mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, relative } from "node:path";
import { inject, onTestFinished } from "vitest";
import { stringify } from "yaml";

export type Files = Record<string, string | Buffer | object>;

/** The real kustomize and helm, and a Git that ignores the settings of whoever runs the tests. */
export const env = {
  PATH: [dirname(inject("binaries").kustomize), dirname(inject("binaries").helm), process.env.PATH].join(delimiter),
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
};

/** A list becomes a file of several documents. */
export function yaml(content: object): string {
  return [content]
    .flat()
    .map((object) => stringify(object))
    .join("---\n");
}

/** A folder that lasts as long as the test. */
export function folder(files: Files = {}): string {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "restamp-test-")));
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  write(path, files);
  return path;
}

export function write(top: string, files: Files): void {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(top, name)), { recursive: true });
    writeFileSync(join(top, name), typeof content === "string" || Buffer.isBuffer(content) ? content : yaml(content));
  }
}

export function read(top: string, name: string): string {
  return readFileSync(join(top, name), "utf8");
}

/** Every file's text, by its name. */
export function contents(top: string): Record<string, string> {
  const names = readdirSync(top, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(top, join(entry.parentPath, entry.name)));
  return Object.fromEntries(names.map((name) => [name, read(top, name)]));
}

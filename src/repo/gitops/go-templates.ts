import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { RenderError, Unavailable } from "../manifests/render.ts";
import { type Fields, listAt } from "../manifests/tree.ts";
import { helmTemplate } from "./helm.ts";
import type { Workspace } from "./revision.ts";

/**
 * The text of every template, for each set of parameters. Helm has the same template language and Sprig functions as
 * Argo CD and Flux Operator, so a throwaway chart renders them all at once. `functions` are the controller's own, each
 * written as a template of its one argument.
 */
export function renderGoTemplates(
  templates: string[],
  all: Fields[],
  functions: Record<string, string>,
  workspace: Workspace,
): Promise<string[][]> {
  return workspace.once(`go ${JSON.stringify([templates, all])}`, async () => {
    // As an `include`, a function works both in a call and in a pipeline.
    const call = new RegExp(`(?<=[\\s(|{])(${Object.keys(functions).join("|")})\\b`, "g");
    const portable = templates.map((text) =>
      text.replace(/\{\{.*?\}\}/gs, (action) => action.replace(call, 'include "$1"')),
    );
    const definitions = [...portable.entries(), ...Object.entries(functions)].map(
      ([name, text]) => `{{ define "${name}" }}${text}{{ end }}`,
    );
    const calls = templates.map((_, index) => `(include "${index}" .)`).join(" ");
    const chart = workspace.folder("templates");
    mkdirSync(join(chart, "templates"));
    writeFileSync(join(chart, "Chart.yaml"), "apiVersion: v2\nname: template\nversion: 1.0.0\n");
    writeFileSync(join(chart, "values.yaml"), JSON.stringify({ all }));
    writeFileSync(join(chart, "templates/_strings.tpl"), definitions.join("\n"));
    writeFileSync(
      join(chart, "templates/out.yaml"),
      `results:\n{{- range .Values.all }}\n- {{ list ${calls} | toJson }}\n{{- end }}\n`,
    );
    const output = await helmTemplate(workspace, "template", chart, []).catch((error: Error) => {
      throw error instanceof RenderError
        ? new Unavailable(`its Go templates could not be rendered: ${error.message}`)
        : error;
    });
    return listAt(workspace.parse(output, "its templates"), "results") as string[][];
  });
}

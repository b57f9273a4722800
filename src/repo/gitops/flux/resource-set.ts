import { stringify } from "yaml";
import { groupBy } from "../../../util/lists.ts";
import { keyOf, type Manifest, type Output } from "../../manifests/manifest.ts";
import { objectsIn } from "../../manifests/objects.ts";
import { RenderError } from "../../manifests/render.ts";
import { type Fields, fieldsAt, listAt, textAt } from "../../manifests/tree.ts";
import { type Build, type BuildContext, type Plan, unknownPlan } from "../build.ts";
import { renderGoTemplates } from "../go-templates.ts";
import { placeholder, withCommonMetadata } from "./references.ts";

const providerKind = "ResourceSetInputProvider";

const functions = {
  slugify: `{{ regexReplaceAll "[^a-z0-9_]+" (lower .) "-" | trimAll "-_" | printf "%s-" | trunc 64 | regexFind "^.*-|^.{63}" | trimSuffix "-" }}`,
};

/** What Flux Operator applies for a ResourceSet: its templates, once for each set of inputs. */
export function resourceSetBuild(by: Manifest, { lookup, revision }: BuildContext): Build {
  const spec = fieldsAt(by.object, "spec");
  const target = { where: by.where, namespace: by.namespace };
  const providers = listAt(spec, "inputsFrom").map((each) =>
    lookup(providerKind, by.namespace, textAt(each, "name") ?? ""),
  );
  const known = providers.filter((each) => textAt(each?.object, "spec", "type") === "Static") as Manifest[];
  const settings = [spec, isDisabled(by), providers.map((each) => each?.object.spec)];
  const text = JSON.stringify(settings);

  const render = async (): Promise<Output> => {
    const templates = [spec, ...listAt(spec, "steps")].flatMap((step) => [
      ...listAt(step, "resources").map((each) => stringify(each, asOperatorWrites)),
      textAt(step, "resourcesTemplate") ?? "",
    ]);
    const results = await renderGoTemplates(
      templates.map(inHelmSyntax),
      inputsOf(by, known),
      functions,
      revision.workspace,
    );
    const texts = templates.flatMap((_, at) => results.map((each) => each[at]!));
    if (texts.some((each) => each.includes("<no value>")))
      throw new RenderError("a template uses an input that is not set");
    const origin = { type: "rendered", folder: by.where } as const;
    const objects = texts
      .flatMap((each) => objectsIn(each, { ...target, where: "after templating", origin, isYaml11: true }))
      .filter((each) => !isDisabled(each));
    // Of two objects with one name, the first is applied.
    const firsts = [...groupBy(objects, keyOf).values()].map(([first]) => ({ ...first!, where: by.where }));
    return { objects: firsts.map((each) => withCommonMetadata(each, spec)) };
  };
  const plan = (): Plan =>
    known.length < providers.length
      ? unknownPlan(settings, `only a Static ${providerKind} that is named and in the repository can be read`)
      : { tool: "none", paths: [], folders: [], text: () => text, render };
  const readsCluster = /fluxcd\.controlplane\.io\/(copy|checksum)From/.test(text);
  const gaps = readsCluster ? [{ reason: "it was rendered without what its copyFrom or checksumFrom reads" }] : [];
  return { ...target, settings, gaps, plan, suspended: isDisabled(by) ? `${by.kind}/${by.name}` : undefined };
}

/** A resource becomes YAML before it is a template, so its quotes and the order of its keys decide what it means. */
const asOperatorWrites = {
  lineWidth: 0,
  singleQuote: true,
  sortMapEntries: true,
  indentSeq: false,
  aliasDuplicateObjects: false,
  compat: "yaml-1.1",
} as const;

function isDisabled({ object }: Manifest): boolean {
  return textAt(object, "metadata", "annotations", "fluxcd.controlplane.io/reconcile") === "disabled";
}

/** The operator's actions stand in `<< >>` and call `inputs`. A `{{` outside them is text. */
function inHelmSyntax(template: string): string {
  const converted = template.replace(/<<(.*?)>>|\{(?=\{|<<)/gs, (_, action?: string) =>
    action === undefined
      ? '{{ "{" }}'
      : `{{${action.replace(/("(?:\\.|[^"\\])*")|(?<![\w.$])inputs\b/g, (_, quoted?: string) => quoted ?? "$inputs")}}}`,
  );
  return `{{ $inputs := . }}${converted}`;
}

/** An `id` comes from a UID or a checksum. Here it only has to be the same in both revisions. */
function inputsOf(by: Manifest, providers: Manifest[]): Fields[] {
  const lists = [by, ...providers.toSorted((a, b) => (a.name < b.name ? -1 : 1))]
    .map(({ apiVersion, kind, name, namespace, object }) => {
      const own =
        kind === providerKind
          ? [{ ...fieldsAt(object, "spec", "defaultValues"), id: placeholder(name) }]
          : listAt(object, "spec", "inputs");
      return {
        name,
        inputs: own.map((each): Fields => ({ ...fieldsAt(each), provider: { apiVersion, kind, name, namespace } })),
      };
    })
    .filter(({ inputs }) => inputs.length > 0);
  if (lists.length === 0) return [{}];
  if (textAt(by.object, "spec", "inputStrategy", "name") !== "Permute") return lists.flatMap(({ inputs }) => inputs);
  return lists.reduce<Fields[]>(
    (combined, { name, inputs }) =>
      combined.flatMap((left) =>
        inputs.map((each, at) => ({
          ...left,
          [name.replace(/[-.]+/g, "_")]: each,
          id: placeholder(`${String(left.id)} ${at}`),
        })),
      ),
    [{}],
  );
}

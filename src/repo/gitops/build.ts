import type { Manifest, Output } from "../manifests/manifest.ts";
import { objectsIn, readFile, withoutCrds } from "../manifests/objects.ts";
import { Unavailable } from "../manifests/render.ts";
import type { RemoteSources } from "./remote.ts";
import type { Revision } from "./revision.ts";

/** One thing that is rendered as a whole: a Flux Kustomization, a HelmRelease, a source of an Application, a folder. */
export interface Build {
  /** The file or folder that names it in a report. */
  where: string;
  /** The namespace of the objects that name none. */
  namespace: string;
  /** Set if it deploys to another cluster than the one that its own manifest is in. */
  cluster?: string;
  /** Everything but files that decides its output. */
  settings: unknown;
  gaps?: Gap[];
  /** The controller object, as `Kind/name`, if it is suspended and so deploys nothing. */
  suspended?: string;
  /** The source, if it is suspended and so delivers no new files. */
  suspendedSource?: string;
  /** Set for a chart whose files are delivered only when this changes. */
  chartVersion?: string;
  /** Looks at the files. It is called once for each value of `settings`. */
  plan(): Plan;
}

/** An input that cannot be read here. The build is rendered without it. */
export interface Gap {
  reason: string;
  /** If set, the gap is reported only when this differs between the revisions. Otherwise it is whenever the change reaches the build. */
  version?: unknown;
}

/** What a build reads, known before it is rendered, and how to render it. */
export interface Plan {
  tool: "none" | "kustomize" | "helm";
  /** The files and folders that it reads. A change to any other cannot affect it. */
  paths: string[];
  /** The kustomization and chart folders that it deploys, which are therefore not rendered by themselves. */
  folders: string[];
  /** Its inputs as text, in which names and namespaces are searched for. */
  text: () => string;
  /** Some inputs are in another repository or cannot be read, so `text` is incomplete. */
  isRemote?: boolean;
  /** No object is left without a namespace of its own. */
  setsNamespace?: boolean;
  /** It is rendered whatever the change is. */
  always?: boolean;
  /** Its output depends on which files exist, so it is rendered for each revision even if none of `paths` changed. */
  listsFiles?: boolean;
  render(): Promise<Output>;
}

/** What a controller can see when it turns an object into builds. */
export interface BuildContext {
  revision: Revision;
  remotes: RemoteSources;
  /** For objects that nothing gives one. */
  namespace: string;
  /** The files of `--helm-values` for a local chart. */
  helmValues: (chart: string) => string[];
  /** An object in the same cluster, or the operator's resource that creates it. */
  lookup: (kind: string, namespace: string, name: string) => Manifest | undefined;
}

/** Where rendered objects are said to come from, and their default namespace. */
export type Target = Pick<Build, "where" | "namespace">;

/** Argo CD and kubectl read an Application as YAML 1.1, which decides the values that it gives to a chart. */
function hasApplication(text: string): boolean {
  return /^kind: *["']?Application/m.test(text);
}

/** The objects in a tool's output. */
export function parseOutput(text: string, { where, namespace }: Target): Manifest[] {
  const origin = { type: "rendered", folder: where } as const;
  return objectsIn(text, { where, namespace, origin, isYaml11: hasApplication(text) });
}

/** The plan for a build that can only fail. What it has deployed so far is unknown, and may use any source. */
export function failing(error: Error): Plan {
  return { tool: "none", paths: [], folders: [], text: () => "", isRemote: true, render: () => Promise.reject(error) };
}

/** The plan for a build whose files must be fetched before they can be looked at. */
export function remotePlan(settings: unknown, tool: Plan["tool"], fetchPlan: () => Promise<Plan>): Plan {
  const render = async (): Promise<Output> => (await fetchPlan()).render();
  return { tool, paths: [], folders: [], text: () => JSON.stringify(settings ?? ""), isRemote: true, render };
}

/** The plan for a build that cannot be rendered here, and that may deploy anything to any namespace. */
export function unknownPlan(settings: unknown, reason: string): Plan {
  return remotePlan(settings, "kustomize", () => Promise.reject(new Unavailable(reason)));
}

/** Reads manifests as they are, with no tool. Each object keeps the name of its file. */
export function planFiles(revision: Revision, files: string[], namespace: string, isNamed = false): Plan {
  return {
    tool: "none",
    paths: files,
    folders: [],
    text: () => textOf(revision, files),
    render: () => {
      const outputs = files.map((file) => {
        const where = revision.nameOf(file);
        const text = revision.textOrEmpty(file);
        const stored = revision.files.locate(file) ?? file;
        const context = { where, namespace, isYaml11: hasApplication(text) };
        // Reading it again gives the reason why it has no text.
        return readFile(stored, context, isNamed, text === "" ? undefined : () => text);
      });
      return Promise.resolve({
        objects: outputs.flatMap(({ objects }) => objects),
        unread: outputs.flatMap(({ unread }) => unread ?? []),
        skipped: outputs.flatMap(({ skipped }) => skipped ?? []),
      });
    },
  };
}

export function textOf(revision: Revision, files: string[]): string {
  return files.map((file) => withoutCrds(revision.textOrEmpty(file))).join("\n");
}

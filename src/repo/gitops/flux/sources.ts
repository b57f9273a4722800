import type { Manifest } from "../../manifests/manifest.ts";
import { Unavailable } from "../../manifests/render.ts";
import { dig, listAt, textAt } from "../../manifests/tree.ts";
import type { BuildContext } from "../build.ts";
import { type GitRef, looksPinned } from "../remote.ts";
import type { Revision } from "../revision.ts";
import { Artifact, artifactsOf, isArtifactGenerator } from "./artifact.ts";
import { versionOf } from "./references.ts";

/** The files of the source that a Kustomization or a HelmRelease names. */
export interface SourceFiles {
  source?: Manifest;
  /** Set if they come from the revision that is being compared. */
  local?: Revision;
  /** Gets the files of a source that is not local. */
  fetch: () => Promise<Revision>;
  /** What decides which files they are. */
  version: unknown;
}

export function sourceOf({ namespace }: Manifest, reference: unknown, { lookup }: BuildContext): Manifest | undefined {
  const [kind, name] = [textAt(reference, "kind"), textAt(reference, "name")];
  return kind && name ? lookup(kind, textAt(reference, "namespace") ?? namespace, name) : undefined;
}

/** `path` is what `by` wants from the source. */
export function sourceFiles(by: Manifest, reference: unknown, path: string, context: BuildContext): SourceFiles {
  const { remotes, revision } = context;
  const source = sourceOf(by, reference, context);
  const [kind = "GitRepository", name = ""] = [textAt(reference, "kind"), textAt(reference, "name")];
  if (source && isArtifactGenerator(source)) return generatedFiles(source, name, context);

  const gitRef = gitRefOf(source);
  // An OCI artifact or a bucket may be packed from any folder of any repository, so its top says nothing. It is taken
  // for this repository only if it has this one's name, and the path that is wanted from it exists here.
  const isPacked = (): boolean =>
    /^(OCIRepository|Bucket)$/.test(kind) &&
    (gitRef.url === undefined || remotes.hasOwnName(gitRef.url)) &&
    revision.fromRoot(path) !== revision.root &&
    revision.typeOf(revision.fromRoot(path)) !== undefined;
  const isGit = kind === "GitRepository";
  const isLocal = (isGit || isPacked()) && remotes.isLocal(gitRef, path, revision);
  const fetch = async (): Promise<Revision> => {
    if (!isGit) throw new Unavailable(`its files are in ${kind}/${name}, and only charts and Git are fetched`);
    return remotes.git(gitRef, path, revision);
  };
  return { source, local: isLocal ? revision : undefined, fetch, version: versionOf(source) };
}

/** An ExternalArtifact can be put together here if all that it copies is in this repository. */
function generatedFiles(generator: Manifest, name: string, context: BuildContext): SourceFiles {
  const copies = artifactsOf(generator, context.revision).get(name)!;
  const inputs = copies.map(({ alias, from }) => {
    const reference = listAt(generator.object, "spec", "sources").find((each) => textAt(each, "alias") === alias);
    const isKnown = reference !== undefined && textAt(reference, "kind") !== "ExternalArtifact";
    return isKnown ? sourceFiles(generator, reference, from.replace(/[*?[].*/, ""), context) : undefined;
  });
  const foreign = copies.find(({ strategy }, at) => !inputs[at]?.local || strategy === "Extract");
  const version = [copies, inputs.map((each) => each?.version)];
  const assemble = (): Revision =>
    context.revision.workspace.once(`artifact ${context.revision.root} ${JSON.stringify(version)}`, () =>
      Artifact.of(context.revision, copies, inputs[0]?.source),
    );
  const reason = `ExternalArtifact/${name} takes @${foreign?.alias}/${foreign?.from} from another source or an archive`;
  return {
    source: generator,
    local: foreign ? undefined : assemble(),
    fetch: () => Promise.reject(new Unavailable(reason)),
    version,
  };
}

function gitRefOf(source: Manifest | undefined): GitRef {
  const [commit, digest, name, semver, tag, branch] = ["commit", "digest", "name", "semver", "tag", "branch"].map(
    (field) => textAt(source?.object, "spec", "ref", field),
  );
  const ref = commit ?? digest ?? name ?? semver ?? tag ?? branch;
  // An OCI tag such as `latest` or `main` moves as a branch does.
  const moves =
    ref === branch ||
    ref?.startsWith("refs/heads/") ||
    (source?.kind === "OCIRepository" && ref === tag && !looksPinned(ref!));
  const url = textAt(source?.object, "spec", "url") ?? textAt(source?.object, "spec", "bucketName");
  return { url, ref, isPinned: ref !== undefined && !moves };
}

/** The first of these objects that is suspended, as `Kind/name`. */
export function suspendedAmong(...objects: (Manifest | undefined)[]): string | undefined {
  const found = objects.find((each) => dig(each?.object, "spec", "suspend") === true);
  return found && `${found.kind}/${found.name}`;
}

import { formatToken } from "../../core/kinds/template.ts";
import { describeChanges } from "../../core/model/change.ts";
import { gitTokenKey } from "../../core/model/names.ts";
import { idOf, pathOf } from "../../core/model/workload.ts";
import { type Decision, restartOf } from "../../core/verdict/decision.ts";
import { annotate } from "../../repo/manifests/annotate.ts";
import { isHelmRelease, type Manifest, type Scope } from "../../repo/manifests/manifest.ts";
import type { Annotation } from "../../repo/manifests/patch.ts";
import { RenderError, type Tools } from "../../repo/manifests/render.ts";
import { ManifestError } from "../../repo/manifests/syntax.ts";
import { groupBy, unique } from "../../util/lists.ts";
import { counted } from "../../util/text.ts";
import { annotateRelease, type Rendered } from "./helm-release.ts";
import type { ManifestIndex } from "./manifest-index.ts";

export interface Written {
  files: string[];
  /** The restarts whose token is not in the files, and why. */
  refused: Map<Decision, string>;
}

/** Writes each restart's token where its workload comes from. One that has no manifest does not hold up the others. */
export async function writeTokens(
  scope: Scope,
  index: ManifestIndex,
  restarts: Decision[],
  tools: Tools,
): Promise<Written> {
  const refused = new Map<Decision, string>();
  const refuse = (some: Decision[], why: string): void => some.forEach((decision) => refused.set(decision, why));
  const placed = new Map<Manifest, Decision[]>();
  for (const [location, some] of groupBy(restarts, ({ workload }) => index(workload))) {
    if (typeof location === "string") refuse(some, location);
    else placed.set(location, some);
  }

  const plain = [...placed].filter(([manifest]) => !isHelmRelease(manifest));
  const changes = plain.map(([manifest, [decision, ...others]]) => {
    refuse(others, `another workload uses the template of ${pathOf(manifest)} too`);
    return { manifest, ...annotationOf(decision!) };
  });
  const { files, refused: unwritable } = await annotate(scope, changes, tools);
  for (const [manifest, why] of unwritable) refuse(placed.get(manifest)!, why);

  for (const [release, some] of [...placed].filter(([manifest]) => isHelmRelease(manifest))) {
    try {
      files.push(...(await annotateRelease(scope, release, some.map(renderedOf), tools)));
    } catch (error) {
      if (!(error instanceof ManifestError || error instanceof RenderError)) throw error;
      refuse(some, error.message);
    }
  }
  return { files: unique(files), refused };
}

function annotationOf(decision: Decision): Annotation {
  return {
    templatePath: decision.workload.kind.templatePath,
    key: gitTokenKey,
    value: formatToken(restartOf(decision)!.token),
  };
}

/** With no namespace, which a chart's objects often lack until Helm installs them. */
function renderedOf(decision: Decision): Rendered {
  const { kind, name } = decision.workload;
  return { ...annotationOf(decision), workload: { apiVersion: kind.resource.apiVersion, kind: kind.name, name } };
}

export function commitMessage(restarts: Decision[]): string {
  const paths = restarts.map(({ workload }) => pathOf(idOf(workload)));
  const names = paths.join(", ");
  const lines = restarts.map(
    (decision, index) => `- ${paths[index]}: ${describeChanges(restartOf(decision)!.changes)}`,
  );
  return [`Restart ${names.length <= 60 ? names : counted(paths.length, "workload")}`, "", ...lines, ""].join("\n");
}

import { deliveriesOf, type Delivery } from "../../repo/manifests/delivery.ts";
import { readText } from "../../repo/manifests/files.ts";
import { type Manifest, nameIn, type Scope } from "../../repo/manifests/manifest.ts";
import { objectsIn } from "../../repo/manifests/objects.ts";
import { ManifestError } from "../../repo/manifests/syntax.ts";
import { walk } from "../../repo/manifests/walk.ts";
import { groupBy } from "../../util/lists.ts";

/** The Flux Kustomizations and Argo CD Applications of every cluster in the repository, by the folder that they deploy. */
export function deployersIn(scope: Scope & { root: string }): Map<string, Delivery[]> {
  const declaredIn = (file: string): Manifest[] => {
    const where = nameIn(scope, file);
    try {
      const { text } = readText(file, where);
      const isWorthParsing = /kustomize\.toolkit\.fluxcd\.io\/v|argoproj\.io\/v/.test(text);
      return isWorthParsing ? objectsIn(text, { where, file, namespace: "" }) : [];
    } catch (error) {
      if (error instanceof ManifestError) return [];
      throw error;
    }
  };
  const declared = walk([scope.root], [scope.root]).files.flatMap(declaredIn);
  const deliveries = declared.flatMap((manifest) => deliveriesOf(manifest, scope.root));
  return groupBy(deliveries, ({ folder }) => folder);
}

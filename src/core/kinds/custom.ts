import { ParseError, quote } from "../../util/errors.ts";
import { valueAt } from "../model/objects.ts";
import type { Kind } from "../model/workload.ts";

export const customKindFlag = "--custom-kind";

const declaration =
  /^([a-z0-9][-a-z0-9.]{0,252}\/[a-z][a-z0-9]{0,62})\/([A-Z][A-Za-z0-9]{0,62}):\.?([\w-]+(?:\.[\w-]+)*)$/;

/** `GROUP/VERSION/KIND:path.to.template`. */
export function parseCustomKind(text: string): Kind {
  const [, apiVersion, name, path] = declaration.exec(text) ?? [];
  if (!apiVersion || !name || !path || /^(metadata|status)(\.|$)/.test(path)) {
    throw new ParseError(`${quote(text)} is not a kind such as apps.kruise.io/v1alpha1/CloneSet:spec.template`);
  }
  return {
    name,
    // This plural is a guess, for naming the kind on the command line. Requests use the plural from discovery.
    resource: { apiVersion, plural: `${name.toLowerCase()}s` },
    templatePath: path.split("."),
    flag: customKindFlag,
    /** Most custom workloads have a Deployment's status fields. A field that is absent does not count against the rollout. */
    progress(object) {
      const count = (...fields: string[]): number | undefined => {
        const found = valueAt(object, fields);
        return typeof found === "number" ? found : undefined;
      };
      const wanted = count("spec", "replicas") ?? count("status", "replicas") ?? 1;
      const available = count("status", "availableReplicas") ?? count("status", "readyReplicas");
      const observed = (count("status", "observedGeneration") ?? Infinity) >= (object.metadata.generation ?? 0);
      const done =
        observed && (count("status", "updatedReplicas") ?? wanted) >= wanted && (available ?? wanted) >= wanted;
      return { state: done ? "done" : "rolling", observed, wanted, available: available ?? 0 };
    },
  };
}

import { ParseError, quote } from "../../util/errors.ts";
import { valueAt } from "../model/objects.ts";
import type { Kind } from "../model/workload.ts";
import { kruiseGroup, asKruiseKind } from "./openkruise.ts";

export const customKindFlag = "--custom-kind";

const declaration =
  /^([a-z0-9][-a-z0-9.]{0,252}\/[a-z][a-z0-9]{0,62})\/([A-Z][A-Za-z0-9]{0,62}):\.?([\w-]+(?:\.[\w-]+)*)$/;

/** `GROUP/VERSION/KIND:path.to.template`. */
export function parseCustomKind(text: string): Kind {
  const [, apiVersion, name, path] = declaration.exec(text) ?? [];
  if (!apiVersion || !name || !path || /^(metadata|status)(\.|$)/.test(path)) {
    throw new ParseError(`${quote(text)} is not a kind such as apps.kruise.io/v1alpha1/CloneSet:spec.template`);
  }
  const kind: Kind = {
    name,
    // This plural is a guess, for naming the kind on the command line. Requests use the plural from discovery.
    resource: { apiVersion, plural: `${name.toLowerCase()}s` },
    templatePath: path.split("."),
    flag: customKindFlag,
    verifiesRestart: true,
    /** Most custom workloads have a Deployment's status fields. A field that is absent does not count against the rollout. */
    progress(object) {
      const count = (...fields: string[]): number | undefined => {
        const found = valueAt(object, fields);
        return typeof found === "number" ? found : undefined;
      };
      const wanted = count("spec", "replicas") ?? count("status", "replicas") ?? 1;
      const available = count("status", "availableReplicas") ?? count("status", "readyReplicas");
      const observed = (count("status", "observedGeneration") ?? Infinity) >= (object.metadata.generation ?? 0);
      const updated = count("status", "updatedReplicas");
      // A surge leaves old pods running after enough new ones are available.
      const isUpdated = updated === undefined || updated >= Math.max(wanted, count("status", "replicas") ?? 0);
      const done = observed && isUpdated && (available ?? wanted) >= wanted;
      const presumed = updated === undefined || count("status", "observedGeneration") === undefined;
      return { state: done ? "done" : "rolling", observed, wanted, available: available ?? wanted, presumed };
    },
  };
  return apiVersion.startsWith(`${kruiseGroup}/`) ? asKruiseKind(kind) : kind;
}

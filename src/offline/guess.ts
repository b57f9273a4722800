import { deployment } from "../core/kinds/apps.ts";
import { pathOf } from "../core/model/workload.ts";
import { workloadParser } from "../core/selection/managed-workload.ts";
import { abridged } from "../util/text.ts";
import { changesBetween, type DiffPolicy } from "./changes.ts";
import { fromUnrendered, type NotAnalysed } from "./findings.ts";
import type { Inventory } from "./inventory.ts";
import type { Unrendered } from "./unrendered.ts";

/**
 * Whether something that cannot be rendered will probably restart. The usual rules decide, for a stand-in: a workload
 * with the annotations found in it, whose pod refers to every name found in it.
 */
export function guessAt(unrendered: Unrendered, before: Inventory, after: Inventory, policy: DiffPolicy): NotAnalysed {
  const entry = fromUnrendered(unrendered);
  const { annotations, names, where } = unrendered;
  const envFrom = names.flatMap((name) => [
    { configMapRef: { name, optional: true } },
    { secretRef: { name, optional: true } },
  ]);
  const standIn = { metadata: { name: "", annotations }, spec: { template: { spec: { containers: [{ envFrom }] } } } };
  const { managed } = workloadParser(policy)(deployment, standIn);
  const isNew = !before.unrendered.some((earlier) => identity(earlier) === identity(unrendered));
  if (!managed || isNew) return entry;

  const namesakes = after.unrendered.flatMap((other) =>
    other.where !== where && other.manifest && identity(other) === identity(unrendered) ? other.manifest : [],
  );
  const changes = (unrendered.namespace ? [unrendered.namespace] : after.catalog.namespaces()).flatMap((namespace) => {
    const manifest = { origin: unrendered.manifest?.origin ?? ({ type: "file" } as const), where, namespace };
    const [then, now] = [before, after].map(({ catalog }) => ({
      managed,
      view: catalog.view({ manifest, namesakes }, [managed]),
    }));
    return changesBetween(then!, now!, policy);
  });
  if (changes.length === 0) return entry;
  const reason = `will probably restart: ${abridged(changes.map(({ text }) => text))}`;
  return { ...entry, reason, changed: changes.map(({ id }) => id) };
}

function identity({ manifest, where }: Unrendered): string {
  return manifest ? pathOf(manifest) : where;
}

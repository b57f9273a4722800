import { type Change, type Exposure, exposuresIn } from "../model/change.ts";
import { own } from "../model/objects.ts";
import { type Dependency, isWaived } from "../selection/dependencies.ts";
import { writtenSince } from "../stamp/diff.ts";
import type { RolloutOrigin } from "../stamp/state.ts";
import type { ActiveRollout } from "./decision.ts";

/** What the rollout brought to the pods, key by key: that which the sources still hold, and the rest. */
export function exposuresOf(
  origin: RolloutOrigin,
  dependencies: Dependency[],
  changes: Change[],
): Pick<ActiveRollout, "sources" | "outdated"> {
  const changed = exposuresIn(changes);
  const parts = broughtBy(origin, dependencies).map((brought): [still?: Exposure, again?: Exposure] => {
    const change = changed.find(({ id }) => id === brought.id);
    if (!change) return [brought];
    if (!brought.keys || !change.keys) return [undefined, brought];
    const [still, again] = [false, true].map((wanted) =>
      brought.keys!.filter((key) => change.keys!.includes(key) === wanted),
    );
    const part = (keys: string[]): Exposure | undefined => (keys.length > 0 ? { ...brought, keys } : undefined);
    return [part(still!), part(again!)];
  });
  return { sources: parts.flatMap(([still]) => still ?? []), outdated: parts.flatMap(([, again]) => again ?? []) };
}

function broughtBy({ sources, keys, changedSince }: RolloutOrigin, dependencies: Dependency[]): Exposure[] {
  const groups = sources.ids.filter((id) => id.endsWith("/*"));
  const mayBeUnnamed = ({ id, kind }: Dependency): boolean =>
    !sources.ids.includes(id) && (sources.more === true || groups.includes(`${kind}/*`));
  const unnamed =
    sources.more || groups.length > 0 ? writtenSince(dependencies.filter(mayBeUnnamed), changedSince) : [];
  const named = sources.ids
    .filter((id) => unnamed.length === 0 || !groups.includes(id))
    .flatMap((id) => {
      const dependency = dependencies.find((each) => each.id === id);
      return dependency && isWaived(dependency)
        ? []
        : { id, source: dependency?.source, keys: own(keys, id), inUse: dependency?.keys };
    });
  return [...named, ...unnamed];
}

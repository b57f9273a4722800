/**
 * The nodes that can reach themselves. This is Kosaraju's algorithm without recursion: the edges come from tenants'
 * annotations, so a chain may be as long as they like.
 */
export function onCycles<T>(nodes: T[], edgesOf: (node: T) => T[]): Set<T> {
  const incoming = new Map<T, T[]>();
  const finished: T[] = [];
  const seen = new Set<T>();
  const stack = nodes.map((node) => ({ node, leaving: false }));
  for (let top = stack.pop(); top; top = stack.pop()) {
    const { node, leaving } = top;
    if (leaving) finished.push(node);
    if (seen.has(node)) continue;
    seen.add(node);
    stack.push({ node, leaving: true });
    for (const next of edgesOf(node)) {
      (incoming.get(next) ?? incoming.set(next, []).get(next)!).push(node);
      stack.push({ node: next, leaving: false });
    }
  }

  const cyclic = new Set<T>();
  const placed = new Set<T>();
  for (const root of finished.toReversed()) {
    if (placed.has(root)) continue;
    // Iterating a Set visits what is added on the way.
    const component = new Set([root]);
    for (const node of component) {
      placed.add(node);
      for (const from of incoming.get(node) ?? []) if (!placed.has(from)) component.add(from);
    }
    if (component.size > 1 || incoming.get(root)?.includes(root)) component.forEach((node) => cyclic.add(node));
  }
  return cyclic;
}

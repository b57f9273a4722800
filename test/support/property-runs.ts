/**
 * How many cases a property gets, and from which seed. Both are fixed, so that the suite is quick and repeatable.
 * `PROPERTY_SCALE=20` runs twenty times as many, and `PROPERTY_SEED=7` runs others.
 */
export function runs(count: number): { seed: number; numRuns: number } {
  const { PROPERTY_SEED = "1", PROPERTY_SCALE = "1" } = process.env;
  return { seed: Number(PROPERTY_SEED), numRuns: Math.ceil(count * Number(PROPERTY_SCALE)) };
}

/** A test's timeout, which grows with its number of cases. */
export const patience = runs(180_000).numRuns;

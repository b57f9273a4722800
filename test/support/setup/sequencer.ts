import { BaseSequencer, type TestSpecification } from "vitest/node";

/** Small files with long tests. In a fresh clone vitest goes by size, and would end with one of these on one core. */
const slow = /\/(compat\/upgrade|deploy\/cluster-wide|histories|runner\/outage)\.test\.ts$/;

export class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => (slow.test(moduleId) ? 0 : 1);
    // A project's files stay together, since a worker is reused only within one project.
    return (await super.sort(files)).sort((a, b) => a.project.name.localeCompare(b.project.name) || rank(a) - rank(b));
  }
}

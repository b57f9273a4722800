import { expect, test } from "vitest";
import { emptyPinTable } from "../../../../src/core/model/pins.ts";
import { afterCollecting, nextTable, unusedFor, unusedVersions } from "../../../../src/core/pins/table.ts";

const version = (number: number) => `app-restamp-${String(number).padStart(10, "0")}`;
const numbers = [...Array(10).keys()];
const context = { existing: new Set(numbers.map((each) => `ConfigMap/${version(each)}`)), halts: [], now: 0 } as any;

/** Each revision is pinned to the version with its number. */
function workloads(count: number, revisions: number[]) {
  const pins = (each) => ({ "ConfigMap/app": { version: version(each), digest: "d", since: 0, by: "restart" } });
  const entry = {
    uid: "u",
    install: "",
    settled: "s",
    newestSince: 0,
    newest: `r${revisions.at(-1)}`,
    revisions: Object.fromEntries(revisions.map((each) => [`r${each}`, pins(each)])),
  };
  return Object.fromEntries([...Array(count).keys()].map((each) => [`Deployment/w${each}`, entry])) as any;
}

test("a version goes only once no pin has reached it for a while, and the latest three stay", () => {
  const table = nextTable(emptyPinTable, workloads(1, [0, 9]), [], context);
  expect(unusedVersions(table, unusedFor - 1)).toEqual([]);
  const unused = unusedVersions(table, unusedFor);
  expect(unused).toEqual([1, 2, 3, 4, 5, 6].map((each) => `ConfigMap/${version(each)}`));

  // A pod still names the first of them.
  const after = afterCollecting(table, unused, unused.slice(1), unusedFor);
  expect(after.sources["ConfigMap/app"]!.map(({ name }) => name)).toEqual([0, 1, 7, 8, 9].map(version));
  expect(unusedVersions(after, unusedFor + 1)).toEqual([]);
});

test.for([
  [100, 10],
  [1000, 1],
])("of %i workloads with ten revisions, each keeps the pins of %i", ([count, kept]) => {
  const table = nextTable(emptyPinTable, workloads(count!, numbers), [], context);
  expect(Object.keys(table.workloads["Deployment/w0"]!.revisions)).toEqual(
    numbers.slice(-kept!).map((each) => `r${each}`),
  );
});

import { expect, test } from "vitest";
import { toPod } from "../../../../src/core/kinds/pods.ts";
import { toMount, withPod } from "../../../../src/core/stamp/csi.ts";

const at = (minute: number) => `2030-01-01T00:${minute}:00Z`;

// The report was created at minute 10, and rewritten at minute 30.
test.for<[string, number, number | undefined, boolean]>([
  ["the pod that it was created for", 10, 11, true],
  ["a successor that has yet to start", 29, undefined, false],
  ["a successor that started after the write", 29, 30, false],
  ["a successor that was running by then", 20, 21, true],
])("whether a rewritten report is a rotation, in %s", ([, created, started, rotated]) => {
  const managedFields = [{ time: at(30), fieldsV1: { "f:status": { "f:objects": {} } } }];
  const mount = toMount({
    metadata: { name: "db-0-shop-vault", generation: 2, creationTimestamp: at(10), managedFields },
    status: { podName: "db-0", secretProviderClassName: "vault", mounted: true, objects: [{ id: "db", version: "2" }] },
  })!;
  const containerStatuses = [{ name: "db", state: started ? { running: { startedAt: at(started) } } : {} }];
  const pod = toPod({ metadata: { name: "db-0", creationTimestamp: at(created) }, status: { containerStatuses } }, []);
  expect(withPod(mount, pod).rotated).toBe(rotated);
});

import { randomUUID } from "node:crypto";
import pMap from "p-map";
import { connect } from "./bare.ts";

// The floor of a fan-out: one unguarded merge patch for each Deployment, with nothing read and no Event.

const [namespace, count] = process.argv.slice(2);
const api = connect();
const patch = { spec: { template: { metadata: { annotations: { bare: randomUUID() } } } } };
await pMap(
  Array.from({ length: Number(count) }),
  async (_, index) => void (await api.patch(`/apis/apps/v1/namespaces/${namespace}/deployments/app-${index}`, patch)),
  { concurrency: 16 },
);
api.close();

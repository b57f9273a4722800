import { createHash } from "node:crypto";
import { connect } from "./bare.ts";

// The floor: read every Deployment, ConfigMap and Secret in pages, hash the data, keep nothing and decide nothing.

const api = connect();
let objects = 0;

async function read(path: string, fieldSelector = ""): Promise<void> {
  let next = "";
  do {
    const page = await api.get(`${path}?${new URLSearchParams({ limit: "500", fieldSelector, continue: next })}`);
    for (const { data } of page.items) if (data) createHash("sha256").update(JSON.stringify(data)).digest();
    objects += page.items.length;
    next = page.metadata.continue;
  } while (next);
}

await read("/apis/apps/v1/deployments");
await Promise.all([read("/api/v1/configmaps"), read("/api/v1/secrets", "type!=helm.sh/release.v1")]);
api.close();
console.log(objects);

import { readFileSync } from "node:fs";
import { Api } from "../../../test/support/control-plane/api.ts";

/** A minimal API client, for the kubeconfig that the benchmark wrote. */
export function connect(): Api {
  const { clusters, users } = JSON.parse(readFileSync(process.env.KUBECONFIG!, "utf8"));
  const { server, "certificate-authority-data": ca } = clusters[0].cluster;
  return new Api({ server, ca: atob(ca), token: users[0].user.token });
}

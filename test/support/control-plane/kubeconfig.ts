import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";

/** Writes a kubeconfig with one context and returns its path. `user` is as in the file, such as `{ token }`. */
export async function writeKubeconfig(
  { server, ca, directory }: { server: string; ca: string; directory: string },
  user: object,
  namespace = "default",
): Promise<string> {
  const path = join(directory, `kubeconfig-${randomUUID()}.json`);
  const cluster = { server, "certificate-authority-data": Buffer.from(ca).toString("base64") };
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "local", cluster }],
    users: [{ name: "local", user }],
    contexts: [{ name: "local", context: { cluster: "local", user: "local", namespace } }],
    "current-context": "local",
  };
  await writeFile(path, JSON.stringify(config), { mode: 0o600 });
  return path;
}

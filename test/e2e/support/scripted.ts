import { deployment, type KubeObject, type WorkloadOptions } from "../../support/objects.ts";
import { busyboxImage } from "../harness/images.ts";

export type ScriptedOptions = WorkloadOptions & { source?: string };

/** A Deployment that has opted in, and runs this shell script with a port and a mounted ConfigMap. */
export function scripted(
  script: string,
  name: string,
  annotations: Record<string, string>,
  { source = "app", container, ...options }: ScriptedOptions = {},
): KubeObject {
  return deployment(name, {
    ...options,
    annotations: { "reloader.stakater.com/auto": "true", ...annotations },
    container: {
      image: busyboxImage,
      command: ["sh", "-c", script.replaceAll("$", "$$$$")],
      ports: [{ containerPort: 8080 }],
      volumeMounts: [{ name: "config", mountPath: "/config" }],
      ...container,
    },
    pod: { volumes: [{ name: "config", configMap: { name: source } }] },
  });
}

import project from "../../package.json" with { type: "json" };
import { operatorRights, optionalRights, standardRights, stateRights, toRule } from "../../src/core/model/rights.ts";
import { type Files, readProjectFile } from "../files.ts";
import { knownKeys, valuesSchema } from "./chart-values.ts";
import { gitCredentialsPath, rulesPath } from "./components.ts";
import { cronSettings, jobLimits, reconcileArgs } from "./jobs.ts";
import { dnsPorts } from "./manifests.ts";
import { alertGroups } from "./monitoring.ts";
import { pinPolicy, pinTableDefinition, versionGuard } from "./pins.ts";
import { container, pod, serving } from "./pod.ts";
import { yamlFile } from "./yaml.ts";

const chart = "manifests/chart";

const description = {
  apiVersion: "v2",
  name: project.name,
  description: project.description,
  type: "application",
  version: project.version,
  appVersion: project.version,
  keywords: project.keywords,
};

/** The templates are written by hand, and read what they share with the plain manifests from `files/`. */
export function chartFiles(): Files {
  const schema = valuesSchema(readProjectFile(`${chart}/values.yaml`));
  const rights = Object.entries({
    ...standardRights,
    ...optionalRights,
    state: stateRights,
    operator: operatorRights.cluster,
    "operator-state": operatorRights.state,
  });
  const shared = {
    rules: Object.fromEntries(rights.map(([name, group]) => [name, group.map(toRule)])),
    pod: { pod, container, serving, gitCredentialsPath, rulesPath },
    cronjob: { args: reconcileArgs, spec: cronSettings, job: jobLimits },
    network: { dnsPorts },
    alerts: { groups: alertGroups },
    pins: { definition: pinTableDefinition, policy: pinPolicy(""), guard: versionGuard("") },
    "known-values": knownKeys(schema),
  };
  return {
    [`${chart}/Chart.yaml`]: yamlFile("", description),
    [`${chart}/values.schema.json`]: `${JSON.stringify({ $schema: "http://json-schema.org/draft-07/schema#", ...schema }, null, 2)}\n`,
    ...Object.fromEntries(
      Object.entries(shared).map(([name, data]) => [`${chart}/files/${name}.yaml`, yamlFile("", data)]),
    ),
  };
}

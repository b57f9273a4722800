import { gitTokenKey, tokenKey, tokenVariable } from "../../src/core/model/names.ts";
import {
  pinPolicyName,
  pinTableName,
  pinTables,
  versionHashLength,
  versionInfix,
  versionLabel,
} from "../../src/core/model/pins.ts";
import { labels } from "./pod.ts";
import { noted } from "./yaml.ts";

// What the API server needs in order to pin pods. docs/pins.md has the design, and src/core/pins/keys.ts makes the keys.

export const admissionGroup = "admissionregistration.k8s.io";

const [group, version] = pinTables.apiVersion.split("/");

/** An atomic map has one entry in managedFields, however many pins it holds. */
function atomicMap(description: string, values: object): object {
  return { description, type: "object", "x-kubernetes-map-type": "atomic", additionalProperties: values };
}

const anyObject = { type: "object", "x-kubernetes-preserve-unknown-fields": true };

export const pinTableDefinition = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `${pinTables.plural}.${group}`, labels: labels() },
  spec: {
    group,
    scope: "Namespaced",
    names: { kind: "PinTable", plural: pinTables.plural },
    versions: [
      {
        name: version,
        served: true,
        storage: true,
        schema: {
          openAPIV3Schema: {
            description: "The versions of config that the pods of one namespace get. Restamp writes it.",
            type: "object",
            properties: {
              revisions: atomicMap("For each revision of a workload, the version that stands in for each source.", {
                type: "object",
                additionalProperties: { type: "string" },
              }),
              keeper: { description: "The pins hold while this ServiceAccount may update them.", type: "string" },
              workloads: atomicMap("Since when each workload has its pins, and why.", anyObject),
              sources: atomicMap("The versions of each source, oldest first.", { type: "array", items: anyObject }),
            },
          },
        },
      },
    ],
  },
};

/** Each reference gives `path=Kind/name `. They are joined as text, since CEL has no `flatten` in Kubernetes 1.34. */
function references(item: string, path: string, indexes: string, fields: [configMap: string, secret: string]): string {
  const [configMap, secret] = fields;
  const reference = (kind: string, field: string): string => {
    const value = `${item}.?${field}`;
    return `(${value}.hasValue() ? "${path}/${field.replaceAll(".", "/")}=${kind}/%s ".format([${indexes}, ${value}.value()]) : "")`;
  };
  return `${reference("ConfigMap", configMap)} + ${reference("Secret", secret)}`;
}

function forEach(list: string, variables: string, text: string): string {
  return `${list}.orValue([]).transformList(${variables}, ${text}).join("")`;
}

function inContainers(field: string): string {
  const path = `/spec/${field}/%d`;
  const whole = references("e", `${path}/envFrom/%d`, "i, j", ["configMapRef.name", "secretRef.name"]);
  const single = references("e", `${path}/env/%d`, "i, j", [
    "valueFrom.configMapKeyRef.name",
    "valueFrom.secretKeyRef.name",
  ]);
  const text = `${forEach("c.?envFrom", "j, e", whole)} + ${forEach("c.?env", "j, e", single)}`;
  return forEach(`object.spec.?${field}`, "i, c", text);
}

const inVolumes = forEach(
  "object.spec.?volumes",
  "i, v",
  `${references("v", "/spec/volumes/%d", "i", ["configMap.name", "secret.secretName"])} + ${forEach(
    "v.?projected.sources",
    "j, s",
    references("s", "/spec/volumes/%d/projected/sources/%d", "i, j", ["configMap.name", "secret.name"]),
  )}`,
);

const variables: [name: string, why: string, expression: string][] = [
  [
    "revisions",
    "The key of the pod's revision",
    `object.metadata.?ownerReferences.orValue([]).map(o, o.uid + "/" + (o.kind == "ReplicaSet" ? "" : object.metadata.?labels["controller-revision-hash"].orValue("")))`,
  ],
  [
    "workload",
    "The name of a ReplicaSet or a Job is its owner's and a suffix",
    `object.metadata.?ownerReferences.orValue([]).map(o, o.kind + "/" + (o.name.matches(o.kind == "Job" ? "-[0-9]+$" : "-") && o.kind in ["ReplicaSet", "Job"] ? o.name.substring(0, o.name.lastIndexOf("-")) : o.name)).join("")`,
  ],
  [
    "tokens",
    "Until its revision has a name, a restart is known by its token. A CronJob's runs have none",
    `[${[tokenKey, gitTokenKey].map((key) => `object.metadata.?annotations["${key}"].orValue("")`).join(", ")}] + object.spec.containers.map(c, c.?env.orValue([]).filter(e, e.name == "${tokenVariable}").map(e, e.?value.orValue("")).join("")) + [""]`,
  ],
  [
    "keys",
    "A revision with no pin gets the live sources",
    `(variables.revisions + variables.tokens.map(t, variables.workload + "/" + object.spec.containers[0].?image.orValue("") + "/" + t)).filter(k, params.?revisions[k].hasValue())`,
  ],
  [
    "isKept",
    "Pins that nobody can move any more must not hold",
    `!params.?keeper.hasValue() || authorizer.serviceAccount(params.keeper.split(":")[2], params.keeper.split(":")[3]).group("${group}").resource("${pinTables.plural}").namespace(request.namespace).check("update").allowed()`,
  ],
  ["pins", "The version for each source", "params.revisions[variables.keys[0]]"],
  ["containers", "Each reference, as path=Kind/name", inContainers("containers")],
  ["initContainers", "The same in init containers", inContainers("initContainers")],
  ["volumes", "The same in volumes", inVolumes],
];

const mutation = `size(variables.keys) == 0 || !variables.isKept ? [] : (variables.containers + variables.initContainers + variables.volumes).split(" ").map(r, r.split("=")).filter(r, size(r) == 2 && r[1] in variables.pins && variables.pins[r[1]].startsWith(r[1].split("/")[1] + "${versionInfix}")).map(r, JSONPatch{op: "replace", path: r[0], value: variables.pins[r[1]]})`;

/** It fails open: whatever goes wrong, the pod gets the live sources, as it would without Restamp. */
export function pinPolicy(apiVersion: string): object[] {
  const metadata = { name: pinPolicyName, labels: labels() };
  const spec = {
    paramKind: { apiVersion: pinTables.apiVersion, kind: "PinTable" },
    failurePolicy: "Ignore",
    reinvocationPolicy: "Never",
    matchConstraints: {
      resourceRules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] }],
    },
    variables: variables.map(([name, why, expression]) => noted(why, { name, expression })),
    mutations: [{ patchType: "JSONPatch", jsonPatch: { expression: mutation } }],
  };
  return [
    { apiVersion, kind: "MutatingAdmissionPolicy", metadata, spec },
    {
      apiVersion,
      kind: "MutatingAdmissionPolicyBinding",
      metadata,
      spec: { policyName: pinPolicyName, paramRef: { name: pinTableName, parameterNotFoundAction: "Allow" } },
    },
  ];
}

/** RBAC cannot limit a create or a delete to some objects, so this confines those rights to versions. */
export function versionGuard(isRestamp: string): object[] {
  const apiVersion = `${admissionGroup}/v1`;
  const metadata = { name: "restamp-versions", labels: labels() };
  const isVersion = [
    `it.metadata.name.matches("${versionInfix}[0-9a-f]{${versionHashLength}}$")`,
    `it.metadata.?labels["${versionLabel}"].hasValue()`,
    "it.?immutable.orValue(false)",
    // Kubernetes would fill a Secret of another type with a ServiceAccount's token.
    `it.?type.orValue("Opaque") == "Opaque"`,
  ];
  const spec = {
    failurePolicy: "Fail",
    matchConstraints: {
      resourceRules: [
        {
          apiGroups: [""],
          apiVersions: ["v1"],
          operations: ["CREATE", "DELETE"],
          resources: ["configmaps", "secrets"],
        },
      ],
    },
    matchConditions: [{ name: "restamp", expression: isRestamp }],
    validations: [
      {
        expression: `[dyn(request.operation == "DELETE" ? oldObject : object)].all(it, ${isVersion.join(" && ")})`,
        reason: "Forbidden",
        message: "Restamp may create and delete only its own versions",
      },
    ],
  };
  return [
    { apiVersion, kind: "ValidatingAdmissionPolicy", metadata, spec },
    {
      apiVersion,
      kind: "ValidatingAdmissionPolicyBinding",
      metadata,
      spec: { policyName: metadata.name, validationActions: ["Deny"] },
    },
  ];
}

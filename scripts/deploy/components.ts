import project from "../../package.json" with { type: "json" };
import { optionalRights, type Right, toRule } from "../../src/core/model/rights.ts";
import type { Files } from "../files.ts";
import { admissionGroup, pinPolicy, pinTableDefinition, versionGuard } from "./pins.ts";
import { noted, toYaml, yamlFile } from "./yaml.ts";

/** Items to append to the lists of Restamp's roles and pods. */
interface Component {
  about: string;
  rights?: Right[];
  args?: string[];
  env?: object[];
  volumeMounts?: object[];
  volumes?: object[];
  /** Its resources, by file name. */
  files?: Files;
  /** Further fields of its kustomization. */
  extra?: object;
}

export const rulesPath = "/etc/restamp/rules";
export const gitCredentialsPath = "/etc/restamp/git";

function pinning(version: string, kubernetes: string): Component {
  const isRestamp = `request.userInfo.username.matches("^system:serviceaccount:[^:]+:restamp$")`;
  return {
    about: `Pins pods to versions of their config, for Kubernetes ${kubernetes}. See docs/pins.md.`,
    rights: optionalRights.pin,
    args: ["--pin"],
    files: {
      "pin-table.yaml": yamlFile("", pinTableDefinition),
      "pin-policy.yaml": yamlFile(
        "Points a new pod's references at its revision's versions.",
        ...pinPolicy(`${admissionGroup}/${version}`),
      ),
      "version-guard.yaml": yamlFile(
        "If you rename Restamp's ServiceAccount, rename it here too.",
        ...versionGuard(isRestamp),
      ),
    },
  };
}

const components: Record<string, Component> = {
  "argo-rollouts": { about: "Looks after Argo Rollouts too.", args: ["--is-Argo-Rollouts=true"] },
  openshift: { about: "Needed wherever the cluster serves DeploymentConfigs." },
  csi: { about: "Treats SecretProviderClasses as sources.", args: ["--enable-csi-integration"] },
  eviction: { about: "Lets workloads choose `restamp.io/strategy: evict`." },
  "reload-signal": {
    about: "Allows `restamp.io/strategy: signal`. Read docs/security.md first.",
    args: ["--allow-reload=signal"],
  },
  "reload-http": {
    about: "Allows `restamp.io/strategy: http`. Read docs/security.md first.",
    args: ["--allow-reload=http"],
  },
  "checks-http": { about: "Needed for health checks of the type http. See docs/checks.md." },
  flux: { about: "Needed for --flux-kustomization." },
  "namespace-selector": {
    about: "Looks only at the namespaces with a label. It needs the cluster-wide install.",
    env: [{ name: "RESTAMP_NAMESPACE_SELECTOR", value: "restamp=enabled" }],
  },
  "custom-kind": {
    about: "An example: copy it, and name your own kind in the rule and the flag.",
    args: ["--custom-kind=example.com/v1/Widget:spec.template"],
  },
  pin: pinning("v1beta1", "1.34 and 1.35, with the feature gate"),
  "pin-v1": pinning("v1", "1.36 and later"),
  "pin-secrets": { about: "Beside pin: also keeps versions of the Secrets that ask for it.", args: ["--pin-secrets"] },
  "own-namespace": {
    about: "Looks only at the pod's namespace, as Roles alone require.",
    env: [{ name: "RESTAMP_NAMESPACES", value: "$(POD_NAMESPACE)" }],
  },
  rules: {
    about: "Central rules. Edit rules.yaml, or replace the ConfigMap restamp-rules. See docs/rules.md.",
    env: [{ name: "RESTAMP_CONFIG", value: `${rulesPath}/rules.yaml` }],
    volumeMounts: [{ name: "rules", mountPath: rulesPath, readOnly: true }],
    volumes: [{ name: "rules", configMap: { name: "restamp-rules" } }],
    // The name stays the same, so that the loop takes up an edit without a restart.
    extra: {
      configMapGenerator: [{ name: "restamp-rules", files: ["rules.yaml"], options: { disableNameSuffixHash: true } }],
    },
  },
  git: {
    about: "Commits restarts instead of patching them. See docs/git.md#write-back.",
    env: [
      { name: "RESTAMP_GIT_REPO", value: "ssh://git@git.example.com/platform/fleet.git" },
      { name: "RESTAMP_GIT_BRANCH", value: "main" },
      { name: "RESTAMP_GIT_PATH", value: "clusters/production" },
      { name: "RESTAMP_GIT_SSH_KEY_FILE", value: `${gitCredentialsPath}/identity` },
      { name: "RESTAMP_GIT_KNOWN_HOSTS_FILE", value: `${gitCredentialsPath}/known_hosts` },
    ],
    volumeMounts: [{ name: "git", mountPath: gitCredentialsPath, readOnly: true }],
    volumes: [{ name: "git", secret: { secretName: "restamp-git" } }],
    extra: { images: [noted("Only this variant has git.", { name: project.name, newTag: `${project.version}-git` })] },
  },
};

const podPaths = { "Deployment|Job": "/spec/template/spec", CronJob: "/spec/jobTemplate/spec/template/spec" };

function append(path: string, values: unknown[] = []): object[] {
  return values.map((value) => ({ op: "add", path: `${path}/-`, value }));
}

function patches({ rights = [], args, env, volumeMounts, volumes }: Component): object[] {
  const toRoles = {
    target: { kind: "ClusterRole|Role", name: "restamp" },
    operations: rights.map((right) => noted(right.why, append("/rules", [toRule(right)])[0])),
  };
  const toPods = Object.entries(podPaths).map(([kind, pod]) => ({
    target: { kind, labelSelector: "app.kubernetes.io/name=restamp" },
    operations: [
      ...append(`${pod}/containers/0/args`, args),
      ...append(`${pod}/containers/0/env`, env),
      ...append(`${pod}/containers/0/volumeMounts`, volumeMounts),
      ...append(`${pod}/volumes`, volumes),
    ],
  }));
  return [toRoles, ...toPods]
    .filter(({ operations }) => operations.length > 0)
    .map(({ target, operations }) => ({ target, patch: toYaml(operations) }));
}

export function componentFiles(): Files {
  const rightsByName: Record<string, Right[]> = optionalRights;
  const filesOf = (name: string, { files, ...component }: Component): Files => ({
    ...files,
    "kustomization.yaml": yamlFile(component.about, {
      apiVersion: "kustomize.config.k8s.io/v1alpha1",
      kind: "Component",
      resources: files && Object.keys(files),
      ...component.extra,
      patches: patches({ rights: rightsByName[name], ...component }),
    }),
  });
  return Object.fromEntries(
    Object.entries(components).flatMap(([name, component]) =>
      Object.entries(filesOf(name, component)).map(([file, text]) => [`kustomize/components/${name}/${file}`, text]),
    ),
  );
}

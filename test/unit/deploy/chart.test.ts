import { describe, expect, test } from "vitest";
import project from "../../../package.json" with { type: "json" };
import { containerOf, find, helm, helmText, kustomize, rightsOf, templateOf } from "./render.ts";
import { flagValues, podValues, widgets } from "./values.ts";

const argsFor = async (values) => containerOf(find(await helm(values), "Deployment")).args;
const warningsFor = async (values) =>
  (await helmText({ image: { repository: "mine" }, ...values })).match(/(?<=^# WARNING: ).*/gm) ?? [];

describe.concurrent("the chart", () => {
  test.for([
    ["loop", "Deployment"],
    ["cronjob", "CronJob"],
  ])("in mode %s has the pod and the rights of the overlay", async ([mode, kind]) => {
    const values = { mode, image: { pullPolicy: null }, reloader: { logLevel: null } };
    const [fromChart, plain] = await Promise.all([helm(values), kustomize(`kustomize/overlays/${mode}`)]);
    expect(templateOf(find(fromChart, kind)).spec).toEqual(templateOf(find(plain, kind)).spec);
    for (const role of ["ClusterRole", "Role"]) {
      expect(rightsOf(find(fromChart, role))).toEqual(rightsOf(find(plain, role)));
    }
  });

  test("grants the same optional rights as the components", async () => {
    const components = ["argo-rollouts", "openshift", "csi", "eviction", "flux", "namespace-selector", "custom-kind"];
    const reloader = { isArgoRollouts: true, isOpenshift: true, enableCSIIntegration: true, namespaceSelector: "a" };
    const fromChart = await helm({ reloader, eviction: true, flux: true, customKinds: [widgets] });
    const plain = await kustomize("kustomize/base", { components });
    expect(rightsOf(find(fromChart, "ClusterRole"))).toEqual(rightsOf(find(plain, "ClusterRole")));
  });

  test.for([
    ["pin", "v1beta1"],
    ["pin-v1", "v1"],
  ])("pins as the component %s does, where the cluster serves %s", async ([component, version]) => {
    const served = `admissionregistration.k8s.io/${version}/MutatingAdmissionPolicy`;
    const fromChart = await helm({ pin: true, pinSecrets: true }, "tools", "-a", served);
    const plain = await kustomize("kustomize/overlays/loop", { components: [component, "pin-secrets"] });
    expect(rightsOf(find(fromChart, "ClusterRole"))).toEqual(rightsOf(find(plain, "ClusterRole")));
    for (const kind of ["CustomResourceDefinition", "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"]) {
      const { apiVersion, spec } = find(plain, kind);
      expect(find(fromChart, kind)).toMatchObject({ apiVersion, spec });
    }
    const { metadata, spec } = find(fromChart, "ValidatingAdmissionPolicy");
    expect(spec.matchConditions[0].expression).toContain('"system:serviceaccount:tools:restamp"');
    expect(find(fromChart, "ValidatingAdmissionPolicyBinding").spec.policyName).toBe(metadata.name);
  });

  test("keeps versions where the cluster has no policy, and says what is missing", async () => {
    expect((await helm({ pin: true })).filter(({ kind }) => kind.startsWith("Mutating"))).toEqual([]);
    expect(await warningsFor({ pin: true })).toEqual([expect.stringContaining("no pod is pinned")]);
    expect(await argsFor({ pin: true, rerunJobs: true })).toEqual(
      expect.arrayContaining(["--pin=true", "--rerun-jobs=true"]),
    );
  });

  test("grants the rights that the cluster or the strategy calls for", async () => {
    const objects = await helm({ reloader: { reloadStrategy: "evict" } }, "tools", "-a", "apps.openshift.io/v1");
    expect(rightsOf(find(objects, "ClusterRole"))).toEqual(
      expect.arrayContaining(["create pods/eviction", "list apps.openshift.io/deploymentconfigs"]),
    );
  });

  test("takes away the rights to what it ignores, but a CronJob can still start its Job", async () => {
    const rights = rightsOf(find(await helm({ reloader: { ignoreSecrets: true, ignoreJobs: true } }), "ClusterRole"));
    expect(rights.filter((right) => /secrets|\/jobs/.test(right))).toEqual([
      "create batch/jobs",
      "list batch/jobs",
      "patch batch/jobs",
    ]);
  });

  test.for([
    [{}, ["restamp-key", "restamp-state", "restamp-history"]],
    [{ createKeySecret: false }, []],
    [{ createKeySecret: false, createStateConfigMap: true }, ["restamp-state", "restamp-history"]],
    [{ createStateConfigMap: false }, ["restamp-key"]],
  ])("with %j ships %j for Restamp to fill", async ([values, names]) => {
    const objects = (await helm(values)).filter(({ kind }) => kind === "Secret" || kind === "ConfigMap");
    expect(objects.map(({ metadata }) => metadata.name)).toEqual(names);
  });

  test("turns values into flags", async () => {
    expect(await argsFor(flagValues)).toEqual([
      "run",
      "--auto-annotation=example.com/auto",
      "--auto-reload-all=true",
      "--auto-search-annotation=example.com/search",
      "--configmap-annotation=example.com/configmap",
      "--configmap-auto-annotation=example.com/configmap_auto",
      "--enable-csi-integration=true",
      "--ignore-annotation=example.com/ignore",
      "--ignored-workload-types=jobs,cronjobs",
      "--is-Argo-Rollouts=true",
      "--log-format=json",
      "--log-level=warning",
      "--namespace-selector=team in (a,b),tier:web",
      "--namespaces-to-ignore=kube-system,kube-public",
      "--pause-deployment-annotation=example.com/pausePeriod",
      "--pause-deployment-time-annotation=example.com/pauseTime",
      "--reload-on-create=false",
      "--reload-on-delete=true",
      "--reload-strategy=env-vars",
      "--resource-label-selector=!skip",
      "--resources-to-ignore=secrets",
      "--search-match-annotation=example.com/match",
      "--secret-annotation=example.com/secret",
      "--secret-auto-annotation=example.com/secret_auto",
      "--custom-kind=example.com/v1/Widget:spec.template",
      "--halt-on-failure=false",
      "--max-rollouts=1000000",
      "--workload=Deployment/a",
      "--workload=Deployment/b",
    ]);
  });

  test.for([[["a", "b"]], ["a, b,tools,"]])("has only Roles, in its own namespace and in %j", async ([namespaces]) => {
    const objects = await helm({ reloader: { watchGlobally: false, namespaces } });
    const roles = objects.filter(({ kind, metadata }) => kind.endsWith("Role") && metadata.name === "restamp");
    expect(roles.map(({ kind, metadata }) => `${kind} ${metadata.namespace}`)).toEqual([
      "Role tools",
      "Role a",
      "Role b",
    ]);
    expect(containerOf(find(objects, "Deployment")).args).toContain("--namespaces=tools,a,b");
  });

  test.for([
    ["git@example.com:fleet.git", "--git-ssh-key-file=/etc/restamp/git/identity"],
    ["https://example.com/fleet.git", "--git-token-file=/etc/restamp/git/token"],
  ])("mounts the credentials for %s", async ([repo, flag]) => {
    const loop = find(await helm({ git: { repo, secretName: "deploy-key" } }), "Deployment");
    expect(containerOf(loop).args).toEqual(expect.arrayContaining([`--git-repo=${repo}`, flag]));
    expect(containerOf(loop).volumeMounts).toContainEqual({
      name: "git",
      mountPath: "/etc/restamp/git",
      readOnly: true,
    });
    expect(templateOf(loop).spec.volumes).toContainEqual({ name: "git", secret: { secretName: "deploy-key" } });
  });

  test.for([
    [{}, `restamp:${project.version}-git`],
    [{ tag: 2 }, "restamp:2-git"],
    [{ tag: "2-git" }, "restamp:2-git"],
    [{ digest: "sha256:abc" }, "restamp@sha256:abc"],
  ])("for write-back turns the image %j into %s", async ([image, name]) => {
    const loop = find(await helm({ image, git: { repo: "git@example.com:fleet.git" } }), "Deployment");
    expect(containerOf(loop).image).toBe(name);
  });

  test("lays the pod's values over its own, with templates expanded", async () => {
    const loop = find(await helm(podValues), "Deployment", "reloader");
    expect(loop.metadata.annotations).toEqual({ note: 'in tools: "yes"\nand more' });
    expect(templateOf(loop)).toMatchObject({
      metadata: {
        labels: { ...loop.spec.selector.matchLabels, release: "restamp", version: "1", managed: "true" },
        annotations: { "prometheus.io/scrape": "true", "prometheus.io/port": "9090" },
      },
      spec: {
        imagePullSecrets: [{ name: "first" }, { name: "second" }],
        securityContext: { runAsUser: 65534, runAsNonRoot: true },
        tolerations: [{ operator: "Exists" }],
        volumes: [{ name: "scratch" }],
      },
    });
    expect(containerOf(loop)).toMatchObject({
      image: "mirror.example.com/platform/restamp:2",
      livenessProbe: { periodSeconds: 30, httpGet: { path: "/healthz" } },
    });
  });

  test("keeps secret variables and the webhook's URL in a Secret, and nowhere else", async () => {
    const objects = await helm(podValues);
    const { data } = find(objects, "Secret", "reloader-env");
    const { env } = containerOf(find(objects, "Deployment"));
    const sourceOf = (name) => env.find((variable) => variable.name === name).valueFrom.secretKeyRef;
    expect(atob(data[sourceOf("RESTAMP_WEBHOOK_URL").key])).toBe(podValues.reloader.webhookUrl);
    expect(atob(data[sourceOf("ANY_NAME").key])).toBe("s3cret");
    expect(sourceOf("ALERT_WEBHOOK_URL")).toEqual({ name: "alerts", key: "url" });
    expect(JSON.stringify(objects)).not.toContain("s3cret");
  });

  test("points monitors in another namespace back at its own", async () => {
    const monitor = { enabled: true, namespace: "{{ .Release.Name }}-metrics", timeout: "5s" };
    const objects = await helm({ reloader: { podMonitor: monitor, serviceMonitor: monitor } });
    for (const { metadata, spec } of [find(objects, "PodMonitor"), find(objects, "ServiceMonitor")]) {
      expect(metadata.namespace).toBe("restamp-metrics");
      expect(spec.namespaceSelector).toEqual({ matchNames: ["tools"] });
      expect(spec.podMetricsEndpoints ?? spec.endpoints).toMatchObject([{ port: "http", scrapeTimeout: "5s" }]);
      expect(find(objects, "Service").metadata.labels).toMatchObject(spec.selector.matchLabels);
    }
  });

  test("overrides single fields of the CronJob, also with zero", async () => {
    const cronjob = { schedule: "*/5 * * * *", successfulJobsHistoryLimit: 0 };
    const { spec } = find(await helm({ mode: "cronjob", cronjob }), "CronJob");
    expect(spec).toMatchObject({ ...cronjob, concurrencyPolicy: "Forbid" });
  });

  test("warns about each unknown key, and not about free-form maps or another chart's globals", async () => {
    const deployment = { reloadStrategy: "annotations", nodeSelector: { disk: "ssd" } };
    expect(await warningsFor({ "odd\nkey": 1, global: { domain: "x" }, reloader: { deployment, legacy: {} } })).toEqual(
      [
        'this chart ignores the value "odd\\nkey".',
        'this chart ignores the value "reloader.deployment.reloadStrategy".',
        'this chart ignores the value "reloader.legacy".',
      ],
    );
  });

  test.for([
    [{ image: {} }, "no image is published"],
    [{ image: { repository: "example.com/stakater/reloader" } }, "Reloader's image"],
    [{ reloader: { deployment: { resources: { limits: { memory: "128Mi" } } } } }, "128Mi is tight"],
    [{ mode: "cronjob", reloader: { podMonitor: { enabled: true } } }, "nothing to scrape"],
    [{ reloader: { watchGlobally: false, namespaceSelector: "a" } }, "do nothing without"],
  ])("warns about %j", async ([values, warning]) => {
    expect(await warningsFor(values)).toEqual([expect.stringContaining(warning)]);
  });

  test.for([
    [{ mode: "daemon" }, /mode/],
    [{ reloader: { deployment: null } }, /missing property 'deployment'|deployment is required/],
    [{ reloader: { autoReloadAll: "false" } }, /autoReloadAll.*boolean/],
    [{ reloader: { deployment: { tolerations: {} } } }, /tolerations.*array/],
    [{ reloader: { namespaces: ["a"] } }, /needs reloader.watchGlobally: false/],
    [{ reloader: { ignoreSecrets: true, ignoreConfigMaps: true } }, /leave nothing to watch/],
    [{ reloader: { serviceAccount: { create: false } } }, /serviceAccount.name is needed/],
    [{ customKinds: [{ kind: "Widget" }] }, /needs a group, version, kind, plural and templatePath/],
  ])("refuses %j", async ([values, message]) => {
    await expect(helm(values)).rejects.toThrow(message);
  });
});

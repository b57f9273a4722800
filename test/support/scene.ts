import { parseCommandLine } from "../../src/cli/parse.ts";
import { policyOf } from "../../src/cli/policy.ts";
import { parseRulesFile } from "../../src/cli/rules-parser.ts";
import { formatToken } from "../../src/core/kinds/template.ts";
import { noSources } from "../../src/core/model/source.ts";
import { dependenciesOf, unmountedOf } from "../../src/core/selection/dependencies.ts";
import { workloadParser } from "../../src/core/selection/managed-workload.ts";
import { sourceQueryOf } from "../../src/core/selection/source-query.ts";
import { toSource, valuesOf } from "../../src/core/stamp/source.ts";
import type { Gap } from "../../src/core/pacing/gate.ts";
import { type Halt, haltFacts } from "../../src/core/pacing/halts.ts";
import { pace } from "../../src/core/pacing/pace.ts";
import { type Probe, probesOf } from "../../src/core/pacing/probes.ts";
import { emptyState } from "../../src/core/pacing/state.ts";
import { copyFacts, nextCopies } from "../../src/core/stamp/copies.ts";
import { toKey } from "../../src/core/stamp/digest.ts";
import { restartOf } from "../../src/core/verdict/decision.ts";
import { diff } from "../../src/core/verdict/drift.ts";
import { judge } from "../../src/core/verdict/judge.ts";
import { needsOf } from "../../src/core/verdict/needs.ts";
import { inspect } from "../../src/observe/inspect.ts";
import { afterWrite, nextStamp } from "../../src/core/verdict/next-stamp.ts";
import { toOutcome } from "../../src/pass/result.ts";
import { entryOf } from "../../src/util/lists.ts";
import type { KubeObject } from "./control-plane/api.ts";
import { deployment, type WorkloadOptions } from "./objects.ts";

import { defaultEnv } from "./restamp.ts";

export const start = Date.parse("2030-01-07T12:00:00Z");
const healthy = { replicas: 1, updatedReplicas: 1, availableReplicas: 1 };

export function policyFrom(...args: string[]) {
  return policyOf(
    parseCommandLine(["reconcile", "--settle", "0s", ...args], { env: defaultEnv, stdout: {} } as any)!.options as any,
  );
}

/** One Deployment in a scene. It has a single pod, which a restart replaces only when the test says so. */
export class Actor {
  object: KubeObject;
  pods: ReturnType<Actor["newPod"]>[];
  revisions = [];

  constructor(
    private readonly scene: Scene,
    name: string,
    namespace: string,
    options: WorkloadOptions,
  ) {
    this.object = { ...deployment(name, options), status: healthy };
    Object.assign(this.object.metadata, { namespace, uid: `${namespace}/${name}` });
    this.pods = [this.newPod()];
  }

  get stamp(): any {
    return JSON.parse(this.object.metadata.annotations["restamp.io/stamp"]);
  }

  annotate(annotations: Record<string, string | undefined>): void {
    this.object.metadata.annotations = JSON.parse(
      JSON.stringify({ ...this.object.metadata.annotations, ...annotations }),
    );
  }

  setToken(token: string | undefined): void {
    this.object.spec.template.metadata.annotations = token ? { "restamp.io/restart": token } : {};
  }

  newPod(fields = {}) {
    const uid = String(++this.scene.serial).padStart(8, "0");
    return {
      name: uid,
      uid,
      createdAt: this.scene.now,
      ready: true,
      crashLooping: false,
      starts: new Map(),
      ...fields,
    };
  }

  finishRollout(): void {
    this.pods = [this.newPod()];
    this.object.status = healthy;
  }

  crash(): void {
    this.pods.push(this.newPod({ ready: false, crashLooping: true }));
  }
}

/** The pure core over objects in memory, with a clock that the test moves. */
export class Scene {
  now = start;
  serial = 0;
  key: Uint8Array | undefined;
  installedAt: number | undefined;
  state = emptyState;
  gaps: Gap[] = [];
  /** What else a pass would know from its Lease. */
  facts = {};
  /** The text of the central rules, and the readings that the last pass asked for. */
  rules: string | undefined;
  probes: Probe[] = [];
  readonly actors: Actor[] = [];
  private readonly policies = new Map<string, ReturnType<typeof policyFrom>>();
  private readonly objects = new Map<string, KubeObject>();

  tick(seconds: number): this {
    this.now += seconds * 1000;
    return this;
  }

  /** A Deployment named `name` or `namespace/name`. */
  add(path: string, options: WorkloadOptions): Actor {
    const [name, namespace = "ns"] = path.split("/").reverse();
    this.actors.push(new Actor(this, name!, namespace, options));
    return this.actors.at(-1)!;
  }

  /** Applies sources a second later, as one field manager that owns every key. */
  write(...objects: KubeObject[]): this {
    const time = new Date(this.tick(1).now).toISOString();
    for (const { metadata, ...object } of objects) {
      const { namespace = "ns", name } = metadata;
      const id = `${namespace}/${object.kind}/${name}`;
      const keys = Object.keys({ ...object.data, ...object.binaryData }).map((key) => [`f:${key}`, {}]);
      const managedFields = [{ manager: "test", time, fieldsV1: { "f:data": Object.fromEntries(keys) } }];
      const { uid = `uid-${++this.serial}`, creationTimestamp = time } = this.objects.get(id)?.metadata ?? {};
      this.objects.set(id, {
        ...object,
        metadata: {
          namespace,
          uid,
          creationTimestamp,
          managedFields,
          resourceVersion: `${++this.serial}`,
          ...metadata,
        },
      });
    }
    return this;
  }

  delete(id: string): this {
    this.objects.delete(`ns/${id}`);
    return this.tick(1);
  }

  /** The sources in use, each with its keys if they are narrowed. */
  used(actor: Actor, ...args: string[]): string[] {
    const policy = policyFrom(...args);
    const { workload, sources } = this.read(actor, policy);
    const used = workload ? dependenciesOf(workload, sources!, policy).filter(({ status }) => status === "used") : [];
    return used
      .filter((each) => !unmountedOf(each))
      .map(({ id, keys }) => (keys ? `${id}[${keys}]` : id))
      .sort();
  }

  read(actor: Actor, policy = policyFrom()) {
    const { managed: workload, warnings } = workloadParser(policy)(policy.kinds[0]!, actor.object as any);
    if (!workload) return { warnings };
    const { named } = sourceQueryOf([workload], policy.sourceKinds);
    const sources = noSources();
    for (const object of this.objects.values()) {
      const id = `${object.kind}/${object.metadata.name}`;
      if (object.metadata.namespace !== workload.namespace) continue;
      sources.found.set(id, toSource(object.kind as any, object as any, named.get(id) ?? [], policy));
    }
    return { workload, sources, warnings };
  }

  /** Judges, paces and writes the stamps. The verdicts come in the order of `actors`. */
  pass(...args: string[]) {
    return this.passOver(undefined, ...args);
  }

  /** The same for one namespace, as a hook sees it. */
  passOver(only: string | undefined, ...args: string[]) {
    const { now, installedAt, gaps, facts } = this;
    const context = {
      policy: this.policy(args),
      now,
      key: this.key && toKey(this.key),
      installedAt,
      ...facts,
      ...haltFacts(this.state.halts),
      ...copyFacts(this.state.stampCopies),
    };
    const covers = (namespace: string) => (only ?? namespace) === namespace;
    const actors = this.actors.filter(({ object }) => covers(object.metadata.namespace));
    const judged = actors.map((actor) => {
      const { workload, sources } = this.read(actor, context.policy);
      const found = diff(workload!, sources!, context);
      const asked = found.type === "drifted" ? needsOf(found, context.policy).inspectionOf : [];
      const inspections = new Map(
        asked.map((source) => {
          const object = this.objects.get(`${source.namespace}/${source.kind}/${source.name}`);
          return [source, inspect(source, valuesOf(source.kind, object as any))];
        }),
      );
      return judge(found, { pods: actor.pods, revisions: actor.revisions }, { ...context, inspections });
    });
    const findSource = ({ namespace, source }: Halt) => {
      const object = this.objects.get(`${namespace}/${source}`);
      if (covers(namespace)) return object ? toSource(object.kind as any, object as any, [], context.policy) : "absent";
    };
    const { decisions, state } = pace(judged, this.state, {
      ...context,
      gaps,
      findSource,
      covers,
      stateNamespace: "restamp",
    });
    // A real pass paces once more after its writes, and copies the stamps then.
    const written = decisions.map((decision) => afterWrite(decision, nextStamp(decision)?.stamp));
    const stampCopies = nextCopies(state.stampCopies, written, { ...context, covers });
    this.state = JSON.parse(JSON.stringify({ ...state, stampCopies }));
    this.probes = probesOf(decisions, context);

    return decisions.map((decision, index) => {
      const [actor, stamp, restart] = [actors[index]!, nextStamp(decision)?.text, restartOf(decision)];
      if (stamp) actor.annotate({ "restamp.io/stamp": stamp });
      if (restart) actor.object.status = { ...actor.object.status, updatedReplicas: 0, conditions: undefined };
      const token = restart?.restores ? restart.restores.token : restart?.token;
      if (restart?.origin.strategy.changesTemplate) actor.setToken(token && formatToken(token));
      const evicts = decision.action.type === "evict" ? decision.action.pod.name : undefined;
      return { ...toOutcome(decision), wrote: stamp !== undefined, evicts };
    });
  }

  /** Parsing the options takes longer than a pass. */
  private policy(args: string[]) {
    return entryOf(this.policies, JSON.stringify([args, this.rules]), () => {
      const flags = policyFrom(...args);
      return this.rules ? { ...flags, central: parseRulesFile(this.rules, "rules.yaml", flags) } : flags;
    });
  }

  outcomes(...args: string[]): string[] {
    return this.pass(...args).map(({ outcome }) => outcome);
  }
}

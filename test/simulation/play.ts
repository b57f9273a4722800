import type { Context } from "../../src/pass/context.ts";
import type { CachedProcess } from "./cached.ts";
import { Editor } from "./editor.ts";
import type { Blueprint, History, Manager, Step } from "./history.ts";
import { freezing, holdKey, isFrozen, lease, workloadManifest } from "./manifests.ts";
import { MarkedRuns } from "./marked.ts";
import { type Pass, Timeline } from "./oracle/timeline.ts";
import { contextFor, SteppedPass } from "./passes.ts";
import type { World } from "./world.ts";

const mostClosingPasses = 80;

/** Plays a history, then lets passes run until things are quiet, and tells what happened. */
export function play(history: History, world: World, cache?: CachedProcess | MarkedRuns): Promise<Timeline> {
  return new Player(history, world, cache).play();
}

class Player {
  private readonly timeline: Timeline;
  private readonly editor: Editor;
  private readonly context: Context;
  private readonly blueprints: Blueprint[];
  private readonly stalled: { pass: SteppedPass; record: Pass }[] = [];
  private release = 0;
  private patches = 0;
  private startsHeld = false;
  /** The controllers do nothing unless a step lets them creep on. */
  private lagging = false;

  constructor(
    private readonly history: History,
    private readonly world: World,
    /** The loop, which makes the whole passes. Those that stall are then other processes'. A CronJob makes all. */
    private readonly cache?: CachedProcess | MarkedRuns,
  ) {
    this.timeline = new Timeline(world, history);
    this.editor = new Editor(world, this.timeline);
    this.context = contextFor(world, history.flags, history.hasKey);
    this.blueprints = [...history.workloads];
  }

  async play(): Promise<Timeline> {
    const { history, world } = this;
    await world.apply("restamp", lease);
    for (const source of history.sources) await this.editor.create(source);
    await world.wait(1000);
    for (const [index, { kind, replicas }] of this.blueprints.entries()) {
      await this.deploy(index, "argo");
      if (kind !== "DaemonSet") await world.patch("hpa", kind, `w${index}`, { spec: { replicas } });
    }
    await this.moveOn();
    if (history.adopted) await this.wholePass();

    for (const [pause, step] of history.steps) {
      await world.wait(pause);
      await this.take(step);
      await this.moveOn();
      await this.cache?.compareWithLive(this.context);
    }
    await this.quieten();
    return this.timeline;
  }

  private async take(step: Step): Promise<unknown> {
    const { world, editor } = this;
    if ("workload" in step) return this.change(step, step.workload % this.blueprints.length);
    switch (step.do) {
      case "edit":
        return editor.edit(step);
      case "mark":
        return editor.mark(step.source, step.mark, step.by);
      case "delete":
        return editor.delete(step.source);
      case "recreate":
        await editor.delete(step.source);
        await this.moveOn();
        return editor.create(step.source);
      case "wait":
        return world.wait(step.ms);
      case "hold starts":
        return world.holdStarts((this.startsHeld = !this.startsHeld));
      case "lag":
        return (this.lagging = !this.lagging);
      case "creep":
        return world.settle(1);
      case "pass":
        return this.wholePass();
      case "begin pass":
        this.stalled.unshift(this.beginPass());
        return this.resume(step.requests, "stall");
      case "resume pass":
        return this.resume(step.requests, step.then);
    }
  }

  private async change(step: Extract<Step, { workload: number }>, index: number): Promise<unknown> {
    const { world, timeline } = this;
    const [name, blueprint] = [`w${index}`, this.blueprints[index]!];
    const { object, pods } = timeline.last.workloads[name]!;
    const patch = (body: object) => world.patch("person", blueprint.kind, name, body);
    const annotate = (key: string, value: string | null) => patch({ metadata: { annotations: { [key]: value } } });
    switch (step.do) {
      case "deploy": {
        this.blueprints[index] = { ...blueprint, ...step.wiring };
        const deploy = () => this.deploy(index, step.by);
        if (!step.config) return deploy();
        const configure = () => this.editor.edit(step.config!);
        await (step.configFirst ? configure() : deploy());
        await this.moveOn();
        await world.wait(step.gap);
        return step.configFirst ? deploy() : configure();
      }
      case "undo":
        return object.spec.paused || timeline.act("undo", name, "kubectl", () => world.undo(blueprint.kind, name));
      case "wipe":
        return timeline.act("wipe", name, "person", () => annotate("restamp.io/stamp", null));
      case "hold":
        return annotate(holdKey, object.metadata.annotations[holdKey] ? null : "true");
      case "freeze":
        return patch({ spec: freezing(blueprint, !isFrozen(object)) });
      case "scale":
        return blueprint.kind === "DaemonSet" || patch({ spec: { replicas: step.replicas } });
      case "delete pod":
        return pods.length === 0 || world.delete("Pod", pods[step.pod % pods.length]!.object.metadata.name);
    }
  }

  private deploy(index: number, by: Manager): Promise<void> {
    const manifest = workloadManifest(`w${index}`, this.blueprints[index]!, ++this.release);
    return this.timeline.act("deploy", `w${index}`, by, () => this.world.apply(by, manifest));
  }

  private async moveOn(): Promise<void> {
    await this.world.settle(this.lagging ? 0 : undefined);
    await this.timeline.observe();
  }

  private beginPass(cache = this.cache instanceof MarkedRuns ? this.cache : (undefined as typeof this.cache)): {
    pass: SteppedPass;
    record: Pass;
  } {
    const { timeline } = this;
    const record: Pass = { from: timeline.last.index, to: timeline.last.index };
    timeline.passes.push(record);
    const pass = new SteppedPass(
      this.context,
      ({ resource, name }, patch) => {
        if (resource.apiVersion !== "apps/v1") throw new Error(`Restamp wrote to ${resource.plural}/${name}`);
        this.patches++;
        if (patch.spec) timeline.restarts.push({ workload: name, from: record.from, to: timeline.last.index });
      },
      cache?.contextOf.bind(cache),
    );
    return { pass, record };
  }

  private async wholePass(): Promise<void> {
    const { pass, record } = this.beginPass(this.cache);
    await pass.advance(Infinity);
    record.outcomes = Object.fromEntries(pass.result!.outcomes.map((outcome) => [outcome.name, outcome]));
    await this.moveOn();
  }

  /** Gives the first of the stalled passes its turn, and sends it to the back. */
  private async resume(requests: number, then: "stall" | "fail a request" | "die"): Promise<void> {
    const { pass, record } = this.stalled.shift() ?? this.beginPass();
    record.to = this.timeline.last.index;
    let alive = await pass.advance(requests);
    if (then === "fail a request") alive = (await pass.advance(1, true)) && (await pass.advance(Infinity));
    if (alive && then !== "die") this.stalled.push({ pass, record });
  }

  private async quieten(): Promise<void> {
    const { world, timeline } = this;
    this.lagging = false;
    await world.holdStarts(false);
    await this.moveOn();
    while (this.stalled.length > 0) {
      await this.resume(Infinity, "stall");
      await this.moveOn();
    }
    for (let round = 0; round < mostClosingPasses; round++) {
      const patches = this.patches;
      await this.wholePass();
      const outcomes = Object.values(timeline.passes.at(-1)!.outcomes!);
      const waits = outcomes.some(({ outcome, cause }) =>
        outcome === "deferred" ? cause !== "hold" : cause === "rolling",
      );
      if (this.patches === patches && !waits) return;
      if (waits) await world.wait(round < 2 ? 2000 : 660_000);
      if (waits) await this.moveOn();
    }
    throw new Error(`things are not quiet after ${mostClosingPasses} passes`);
  }
}

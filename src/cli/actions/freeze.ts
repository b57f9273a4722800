import type { KubeObject } from "../../core/model/objects.ts";
import { selects } from "../../core/model/selector.ts";
import type { Freeze } from "../../core/pacing/freeze.ts";
import { namespacesResource } from "../../kube/access.ts";
import { freeze as storeFreeze, unfreeze as liftFreezes } from "../../operator/freeze.ts";
import type { Context } from "../../pass/context.ts";
import { exitCodes } from "../../report/exit-code.ts";
import { freezeFields, freezesText } from "../../report/freezes.ts";
import { longestReason } from "../../state/state.ts";
import { UsageError } from "../../util/errors.ts";
import { unique } from "../../util/lists.ts";
import { abridged } from "../../util/text.ts";
import type { Invocation } from "../command.ts";
import type { FreezeOptions, UnfreezeOptions } from "../options/on-call.ts";
import { modeOf, requireNamespaces, withCluster } from "../with-cluster.ts";

export function freeze(invocation: Invocation<FreezeOptions>): Promise<number> {
  const { options, io, log } = invocation;
  const reason = options.reason?.trim();
  if (!reason) throw new UsageError("--reason: say why, for whoever finds the freeze");
  if (reason.length > longestReason) throw new UsageError(`--reason: it is over ${longestReason} characters long`);
  if (options.for === 0) throw new UsageError("--for: a freeze of no length would stop nothing");

  return withCluster(invocation, { mode: modeOf(options), install: "needed" }, async (context) => {
    const namespaces = await namespacesMeant(invocation, context);
    await requireNamespaces(context, namespaces);
    const { frozen, replaced } = await storeFreeze(context, { namespaces, reason, duration: options.for });
    if (frozen.some(({ at, until = Infinity }) => until > at + (options.for ?? Infinity))) {
      log.warn("the earlier freeze ends later, so its end is kept; to shorten it, unfreeze first");
    }

    io.stdout.write(
      options.output === "json"
        ? `${JSON.stringify({ frozen: frozen.map(freezeFields), replaced: replaced.map(freezeFields) })}\n`
        : freezesText(options.dryRun ? "Would replace" : "Replaced", replaced) +
            freezesText(options.dryRun ? "Would freeze" : "Frozen", frozen),
    );
    return exitCodes.done;
  });
}

export function unfreeze(invocation: Invocation<UnfreezeOptions>): Promise<number> {
  const { options, io } = invocation;

  return withCluster(invocation, { mode: modeOf(options), install: "needed" }, async (context) => {
    const namespaces = await namespacesMeant(invocation, context);
    const isMeant = ({ namespace }: Freeze): boolean =>
      options.allNamespaces || (namespaces ? namespaces.includes(namespace ?? "") : namespace === undefined);
    const { lifted, remaining } = await liftFreezes(context, isMeant);
    if (lifted.length === 0) await requireNamespaces(context, namespaces);
    if (options.output === "json") {
      io.stdout.write(`${JSON.stringify({ lifted: lifted.map(freezeFields), frozen: remaining.map(freezeFields) })}\n`);
    } else {
      const none = `${namespaces ? abridged(namespaces) : "The whole cluster"} has no freeze of its own\n`;
      const done = freezesText(options.dryRun ? "Would lift" : "Lifted", lifted) || none;
      io.stdout.write(done + freezesText("Still frozen", remaining));
    }
    return exitCodes.done;
  });
}

/** `undefined` is the whole cluster. Only the user's own flags narrow it, and not the install's. */
async function namespacesMeant(
  { options }: Invocation<UnfreezeOptions>,
  { api }: Context,
): Promise<string[] | undefined> {
  const { namespaces, namespaceSelector, namespacesToIgnore, allNamespaces } = options;
  const named = namespaces.length > 0 && !allNamespaces ? unique(namespaces) : undefined;
  if (!namespaceSelector && namespacesToIgnore.length === 0) return named;
  const selected = await api.list({ resource: namespacesResource, metadataOnly: true }, ({ metadata }: KubeObject) =>
    selects(namespaceSelector ?? [], metadata.labels) ? metadata.name : undefined,
  );
  const meant = selected.filter((name) => (named?.includes(name) ?? true) && !namespacesToIgnore.includes(name));
  if (meant.length === 0) throw new Error("no namespace matches");
  return meant;
}

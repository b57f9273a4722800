import { stringify } from "yaml";
import type { SourceId } from "../../core/model/source.ts";
import { parseSourceRef } from "../../core/model/workload-ref.ts";
import { manifestOf, rollBack, versionCalled, versionsOfSource } from "../../operator/versions.ts";
import { exitCodes } from "../../report/exit-code.ts";
import { rollbackText, versionFields, versionsText } from "../../report/versions.ts";
import { UsageError } from "../../util/errors.ts";
import type { Invocation } from "../command.ts";
import { layoutOf } from "../io.ts";
import type { RollbackOptions, VersionsOptions } from "../options/on-call.ts";
import { blaming } from "../options/option.ts";
import { modeOf, namespaceOf, withCluster } from "../with-cluster.ts";

export function versions(invocation: Invocation<VersionsOptions>): Promise<number> {
  const { options, io, progress } = invocation;
  const id = subjectOf("versions", invocation);
  return withCluster(invocation, { mode: "dry-run", install: "wanted" }, async (context) => {
    const namespace = namespaceOf(invocation, context);
    const all = await versionsOfSource(context, namespace, id);
    const isJson = options.output === "json";
    const manifest =
      options.print === undefined
        ? undefined
        : await manifestOf(context, namespace, id, versionCalled(all, options.print));
    progress(undefined);
    if (isJson) io.stdout.write(`${JSON.stringify(manifest ?? { versions: all.map(versionFields) })}\n`);
    // Kubernetes reads YAML 1.1, where a bare `on` or `no` is a boolean.
    else
      io.stdout.write(
        manifest ? stringify(manifest, { compat: "yaml-1.1", lineWidth: 0 }) : versionsText(all, layoutOf(io, options)),
      );
    return exitCodes.done;
  });
}

export function rollback(invocation: Invocation<RollbackOptions>): Promise<number> {
  const { options, args, io, progress } = invocation;
  const id = subjectOf("rollback", invocation);
  return withCluster(invocation, { mode: modeOf(options), install: "needed" }, async (context) => {
    const namespace = namespaceOf(invocation, context);
    const { from, to } = await rollBack(context, namespace, id, options.to);
    progress(undefined);
    io.stdout.write(
      options.output === "json"
        ? `${JSON.stringify({ namespace, source: id, from: versionFields(from), to: versionFields(to) })}\n`
        : rollbackText({ from, to }, `${args[0]} -n ${namespace}`, options.dryRun, layoutOf(io, options)),
    );
    return exitCodes.done;
  });
}

function subjectOf(command: string, { args, options }: Invocation<VersionsOptions | RollbackOptions>): SourceId {
  if (options.namespaces.length > 1) throw new UsageError(`--namespaces: ${command} takes one namespace`);
  return blaming(command, () => parseSourceRef(args[0]!));
}

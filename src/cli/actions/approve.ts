import { kindCalled, parseWorkloadRef } from "../../core/model/workload-ref.ts";
import { approve as storeApproval } from "../../operator/approve.ts";
import { exitCodes } from "../../report/exit-code.ts";
import { freezeFields } from "../../report/freezes.ts";
import { changeFields, describeRecords } from "../../report/history.ts";
import { abridged, printable } from "../../util/text.ts";
import type { Invocation } from "../command.ts";
import type { ApproveOptions } from "../options/on-call.ts";
import { blaming } from "../options/option.ts";
import { namespaceOf, requireNamespaces, withCluster } from "../with-cluster.ts";

export function approve(invocation: Invocation<ApproveOptions>): Promise<number> {
  const { options, args, io, progress } = invocation;
  const ref = blaming("approve", () => parseWorkloadRef(args[0]!));

  return withCluster(invocation, { dryRun: options.dryRun, install: "needed" }, async (context) => {
    const kind = blaming("approve", () => kindCalled(context.policy.kinds, ref.kind));
    const namespace = namespaceOf(invocation, context);
    await requireNamespaces(context, [namespace]);
    const { approval, changes, isHeld, freezes } = await storeApproval(context, { kind, namespace, name: ref.name });
    progress(undefined);

    const { workload, hash, sources } = approval;
    if (options.output === "json") {
      const approved = { namespace, workload, hash, sources, changes: changes?.map(changeFields) ?? null };
      io.stdout.write(`${JSON.stringify({ approved, held: isHeld, frozen: freezes.map(freezeFields) })}\n`);
    } else {
      const what = printable(changes ? describeRecords(changes) : `${abridged(sources)} changed`);
      const stays = [isHeld ? "the hold" : [], freezes.length > 0 ? "the freeze" : []].flat().join(" and ");
      io.stdout.write(
        `${options.dryRun ? "Would approve" : "Approved"} for ${namespace}/${workload}: ${what}\n` +
          `It takes this change once, in spite of ${stays}. A later change waits again.\n`,
      );
    }
    return exitCodes.done;
  });
}

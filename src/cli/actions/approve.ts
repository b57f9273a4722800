import { isSourceRef, kindCalled, parseSourceRef, parseWorkloadRef } from "../../core/model/workload-ref.ts";
import type { Brake } from "../../core/pacing/approval.ts";
import { approve as storeApproval, approveSource } from "../../operator/approve.ts";
import type { Context } from "../../pass/context.ts";
import { exitCodes } from "../../report/exit-code.ts";
import { freezeFields } from "../../report/freezes.ts";
import { changeFields, describeRecords } from "../../report/history.ts";
import { abridged, printable } from "../../util/text.ts";
import type { Invocation } from "../command.ts";
import type { ApproveOptions } from "../options/on-call.ts";
import { blaming } from "../options/option.ts";
import { modeOf, namespaceOf, requireNamespaces, withCluster } from "../with-cluster.ts";

const brakeNames: Record<Brake, string> = { hold: "the hold", halt: "the halt", wave: "its wave" };

export function approve(invocation: Invocation<ApproveOptions>): Promise<number> {
  const { options, args, io, progress } = invocation;
  const subject = args[0]!;
  const isAboutSource = isSourceRef(subject);
  blaming("approve", () => (isAboutSource ? parseSourceRef(subject) : parseWorkloadRef(subject)));
  return withCluster(invocation, { mode: modeOf(options), install: "needed" }, async (context) => {
    const { json, text } = await (isAboutSource ? forSource : forWorkload)(invocation, context);
    progress(undefined);
    io.stdout.write(
      options.output === "json"
        ? `${JSON.stringify(json)}\n`
        : `${options.dryRun ? "Would approve" : "Approved"} ${text}`,
    );
    return exitCodes.done;
  });
}

interface Answer {
  json: object;
  text: string;
}

async function forWorkload(invocation: Invocation<ApproveOptions>, context: Context): Promise<Answer> {
  const ref = parseWorkloadRef(invocation.args[0]!);
  const kind = blaming("approve", () => kindCalled(context.policy.kinds, ref.kind));
  const namespace = namespaceOf(invocation, context);
  await requireNamespaces(context, [namespace]);
  const { approval, changes, freezes } = await storeApproval(context, { kind, namespace, name: ref.name });

  const { workload, hash, sources, passes } = approval;
  const approved = { namespace, workload, hash, sources, changes: changes?.map(changeFields) ?? null };
  const what = printable(changes ? describeRecords(changes) : `${abridged(sources)} changed`);
  const stays = [...passes.map((brake) => brakeNames[brake]), ...(freezes.length > 0 ? ["the freeze"] : [])].join(
    " and ",
  );
  return {
    json: { approved, held: passes.includes("hold"), frozen: freezes.map(freezeFields), passes },
    text: `for ${namespace}/${workload}: ${what}\nIt takes this change once, in spite of ${stays}. A later change waits again.\n`,
  };
}

async function forSource({ args, options, texts }: Invocation<ApproveOptions>, context: Context): Promise<Answer> {
  const id = parseSourceRef(args[0]!);
  const isNamed = "namespaces" in texts || options.allNamespaces;
  const namespaces = isNamed ? context.scope.namespaces : [context.api.defaultNamespace];
  await requireNamespaces(context, namespaces);
  const approvals = await approveSource({ ...context, scope: { ...context.scope, namespaces } }, id);
  const paths = approvals.map(({ namespace, workload }) => `${namespace}/${workload}`);
  return {
    json: {
      approved: approvals.map(({ namespace, workload, hash, sources }) => ({ namespace, workload, hash, sources })),
    },
    text: `the change to ${id} for ${abridged(paths)}\nThey take it once, in spite of their holds, and still go in waves.\n`,
  };
}

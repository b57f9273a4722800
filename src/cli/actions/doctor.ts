import { examine } from "../../operator/doctor.ts";
import type { Finding } from "../../operator/finding.ts";
import { exitCodes } from "../../report/exit-code.ts";
import { counted, printable } from "../../util/text.ts";
import type { Invocation } from "../command.ts";
import type { DoctorOptions } from "../options/on-call.ts";
import { requireNamespaces, withCluster } from "../with-cluster.ts";

export function doctor(invocation: Invocation<DoctorOptions>): Promise<number> {
  const { options, io, progress } = invocation;
  return withCluster(invocation, { mode: "dry-run", install: "needed" }, async (context) => {
    await requireNamespaces(context, options.namespaces);
    const findings = await examine(context, isNarrowed(invocation.options));
    progress(undefined);

    const { stateNamespace } = context;
    const count = (level: Finding["level"]): number => findings.filter((each) => each.level === level).length;
    if (options.output === "json") io.stdout.write(`${JSON.stringify({ stateNamespace, findings })}\n`);
    else {
      for (const { level, check, what, fix } of findings) {
        io.stdout.write(`${level} (${check}): ${printable(what)}\n  ${printable(fix)}\n`);
      }
      const unchecked = count("unchecked") > 0 ? `, and ${counted(count("unchecked"), "check")} could not be made` : "";
      io.stdout.write(`The install in ${stateNamespace} has ${counted(count("problem"), "problem")}${unchecked}\n`);
    }
    return count("problem") > 0 ? exitCodes.failed : exitCodes.done;
  });
}

function isNarrowed(options: DoctorOptions): boolean {
  const { namespaces, allNamespaces, namespacesToIgnore, namespaceSelector, workload, workloadSelector } = options;
  const lists = [allNamespaces ? [] : namespaces, namespacesToIgnore, namespaceSelector, workload, workloadSelector];
  return lists.some((list) => list !== undefined && list.length > 0);
}

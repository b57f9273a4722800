import { optionalRights, type Right, standardRights, stateRights } from "../../src/core/model/rights.ts";
import { type Files, readProjectFile } from "../files.ts";
import { withSection } from "../generated-section.ts";

const path = "docs/install.md";

function rows(when: string, rights: Right[]): string[] {
  return rights.map(({ group, resources, names, verbs, why }) => {
    const what = `${resources.join(", ")}${group && ` (${group})`}${names ? ` named \`${names.join()}\`` : ""}`;
    return `| ${when} | ${what} | ${verbs.join(", ")} | ${why} |\n`;
  });
}

/** The page is edited directly. Only its table of rights is generated. */
export function installPage(): Files {
  const lines = [
    "| Granted | Resources | Verbs | Why |\n|---|---|---|---|\n",
    ...rows("In scope", Object.values(standardRights).flat()),
    ...rows("In its own namespace", stateRights),
    ...Object.entries(optionalRights).flatMap(([component, rights]) => rows(`By \`${component}\``, rights)),
  ];
  return { [path]: withSection(readProjectFile(path), "rights", lines.join("")) };
}

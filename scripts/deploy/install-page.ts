import { type Files, readProjectFile } from "../files.ts";
import { optionalRights, type Right, standardRights, stateRights } from "./rights.ts";

const path = "docs/install.md";
const table = /(?<=<!-- rights: .* -->\n)[^]*?(?=<!-- end of rights -->)/;

function rows(when: string, rights: Right[]): string[] {
  return rights.map(({ group, resources, names, verbs, why }) => {
    const what = `${resources.join(", ")}${group && ` (${group})`}${names ? ` named \`${names.join()}\`` : ""}`;
    return `| ${when} | ${what} | ${verbs.join(", ")} | ${why} |\n`;
  });
}

/** The page is written by hand, but for its table of rights. */
export function installPage(): Files {
  const page = readProjectFile(path);
  if (!table.test(page)) throw new Error(`${path} has lost the comments that mark its table of rights`);
  const lines = [
    "| Granted | Resources | Verbs | Why |\n|---|---|---|---|\n",
    ...rows("In scope", Object.values(standardRights).flat()),
    ...rows("In its own namespace", stateRights),
    ...Object.entries(optionalRights).flatMap(([component, rights]) => rows(`By \`${component}\``, rights)),
  ];
  return { [path]: page.replace(table, lines.join("")) };
}

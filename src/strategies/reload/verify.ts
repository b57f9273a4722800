import type { ExpectedFile } from "../../core/verdict/reload.ts";
import type { Address, Api } from "../../kube/api.ts";
import { groupBy } from "../../util/lists.ts";
import { Undeliverable } from "./deliver.ts";

/**
 * Prints one line for each path. The digests come back over the connection and are compared in memory, so the command
 * line, which the audit log keeps, holds only paths.
 */
const script = `command -v sha256sum >/dev/null || exit 127
for path do
  if [ -d "$path" ]; then ls -A "$path/" | wc -l; elif [ -e "$path" ]; then sha256sum <"$path" || exit; else echo; fi
done`;

/** Whether the pod's mounted files are the new ones. */
export async function hasFiles(api: Api, pod: Address, files: ExpectedFile[]): Promise<boolean> {
  for (const [container, some] of groupBy(files, (file) => file.container)) {
    const { code, stdout } = await api.exec(pod, container, [
      "sh",
      "-c",
      script,
      "sh",
      ...some.map(({ path }) => path),
    ]);
    if (code === 126 || code === 127) {
      throw new Undeliverable(`the container ${container} has no sh and sha256sum to check its files with`);
    }
    const lines = stdout.split("\n");
    if (code !== 0 || !some.every(({ expected }, index) => matches(lines[index]?.trim(), expected))) return false;
  }
  return true;
}

function matches(line: string | undefined, expected: ExpectedFile["expected"]): boolean {
  if (line === undefined || typeof expected === "number" || expected === "") return line === String(expected);
  return Buffer.from(line.slice(0, 64), "hex").toString("base64url").startsWith(expected);
}

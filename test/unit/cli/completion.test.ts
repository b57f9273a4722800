import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { restamp } from "../../support/restamp.ts";

test.for([
  ["restamp unf", "unfreeze"],
  ["restamp freeze --rea", "--reason"],
])("bash completes %j to %s", async ([line, word]) => {
  const { stdout: script } = await restamp(["completion", "bash"]);
  const call = `COMP_WORDS=(${line}); COMP_CWORD=${line.split(" ").length - 1}; _restamp; echo "\${COMPREPLY[@]}"`;
  expect(execFileSync("bash", ["-c", `${script}\n${call}`], { encoding: "utf8" }).trim()).toBe(word);
});

import { resolve } from "node:path";
import type { SelectionPolicy } from "../core/model/policy.ts";
import { messageOf, UsageError } from "../util/errors.ts";
import type { Logger } from "../util/logger.ts";
import { blaming } from "./options/option.ts";

/** The policy with the central rules of `--config`, if that is given. */
export async function withRulesFile<P extends SelectionPolicy>(
  policy: P,
  file: string | undefined,
  cwd: string,
): Promise<P> {
  return file === undefined ? policy : withRules(policy, await readRulesText(file, cwd), file);
}

export function warnOfRules({ central }: SelectionPolicy, log: Logger): void {
  for (const warning of central?.warnings ?? []) log.warn(warning);
}

export async function readRulesText(file: string, cwd: string): Promise<string> {
  const { readText } = await import("../repo/manifests/files.ts");
  try {
    return readText(resolve(cwd, file), file).text;
  } catch (error) {
    throw new UsageError(`--config: ${messageOf(error)}`);
  }
}

export async function withRules<P extends SelectionPolicy>(policy: P, text: string, file: string): Promise<P> {
  const { parseRulesFile } = await import("./rules-parser.ts");
  return { ...policy, central: blaming("--config", () => parseRulesFile(text, file, policy)) };
}

/**
 * For the loop: a function that gives the policy with the file's present rules. It reads the file each time, because
 * a kubelet replaces a mounted one by moving a link, which file watchers miss. A bad edit leaves the last good rules.
 */
export function rulesReloader<P extends SelectionPolicy>(
  first: P,
  file: string,
  cwd: string,
  { log, onResult }: { log: Logger; onResult: (isValid: boolean) => void },
): () => Promise<P> {
  let [policy, seen]: [P, string | undefined] = [first, first.central?.text];
  let lastError: string | undefined;
  onResult(true);
  return async () => {
    try {
      const text = await readRulesText(file, cwd).catch((error: unknown) => {
        seen = undefined;
        throw error;
      });
      if (text === seen) return policy;
      seen = text;
      policy = await withRules(policy, text, file);
      lastError = undefined;
      log.info(`took up the edited rules in ${file}`);
      warnOfRules(policy, log);
      onResult(true);
    } catch (error) {
      if (messageOf(error) !== lastError) log.error(`keeping the last good rules: ${messageOf(error)}`);
      lastError = messageOf(error);
      onResult(false);
    }
    return policy;
  };
}

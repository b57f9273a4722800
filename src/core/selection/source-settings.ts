import { closest } from "fastest-levenshtein";
import { messageOf, quote } from "../../util/errors.ts";
import { parseBoolean } from "../../util/scalars.ts";
import { allowEmptyKey, settingKeys, shareWithKey, urgentKey, validateKey } from "../model/names.ts";
import { parseNamespaceSet } from "../model/namespaces.ts";
import type { Strings } from "../model/objects.ts";
import type { AnnotationKeys } from "../model/policy.ts";
import type { Source } from "../model/source.ts";
import { parsed, unlessEmpty } from "./annotations.ts";
import { sourceKeys, workloadKeys } from "./keys.ts";
import { looksLikeOurs, misplacedLabels, mostWarnings } from "./mistakes.ts";

/** What a source's annotations ask for. */
export type SourceSettings = Pick<
  Source,
  "ignored" | "pin" | "matched" | "urgent" | "allowsEmpty" | "skipsValidation" | "sharedWith" | "mistakes"
>;

const nothingAsked: SourceSettings = { ignored: false, matched: false, urgent: false };

/** A value that does not parse counts as absent, as it does for Reloader, and gives a warning. */
export function readSourceSettings(
  annotations: Strings | undefined,
  keys: AnnotationKeys,
  labels?: Strings,
): SourceSettings {
  if (!annotations && !labels) return nothingAsked;
  const real = sourceKeys(keys);
  const mistakes = [
    ...Object.keys(annotations ?? {})
      .filter((key) => looksLikeOurs(key) && !real.includes(key))
      .map((key) =>
        workloadKeys(keys).includes(key)
          ? `${key} belongs on a workload`
          : `unknown annotation ${quote(key)}; did you mean ${closest(key, real)}?`,
      ),
    ...misplacedLabels(labels, annotations ?? {}, real),
  ];
  const read = <T>(key: string, parse: (text: string) => T): T | undefined => {
    try {
      return parsed(annotations ?? {}, key, unlessEmpty(parse));
    } catch (error) {
      mistakes.push(`${messageOf(error)}, so it has no effect`);
      return undefined;
    }
  };
  return {
    ignored: read(keys.ignore, parseBoolean) ?? false,
    matched: read(keys.match, parseBoolean) ?? false,
    urgent: read(urgentKey, parseBoolean) ?? false,
    pin: read(settingKeys.pin, parseBoolean),
    allowsEmpty: read(allowEmptyKey, parseBoolean),
    skipsValidation: read(validateKey, parseBoolean) === false || undefined,
    sharedWith: read(shareWithKey, parseNamespaceSet),
    mistakes: mistakes.length > 0 ? mistakes.slice(0, mostWarnings) : undefined,
  };
}

import { isFields } from "../core/model/objects.ts";

/** Parses a JSON object, or gives `undefined`. The parser's own errors quote their input, which may be a Secret. */
export function parseObject(text: string): object | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isFields(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

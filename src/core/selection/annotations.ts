import { ParseError } from "../../util/errors.ts";
import { type CentralAnnotations, own, type Strings } from "../model/objects.ts";

/** The two places where a workload can be annotated, and what central rules add to them. */
export interface Annotated {
  metadata: Strings;
  template: Strings;
  /** Holds no key that either place has. */
  central?: CentralAnnotations;
  /** The workload's own, where an annotation may name it. */
  namespace?: string;
}

/** Parses one annotation if it is there. An error names the key. */
export function parsed<T>(annotations: Strings, key: string, parse: (text: string) => T): T | undefined {
  const text = own(annotations, key);
  try {
    return text === undefined ? undefined : parse(text);
  } catch (error) {
    throw error instanceof ParseError ? new ParseError(`${key}: ${error.message}`) : error;
  }
}

/** From the workload's metadata, else from its pod template, which is all that many charts let people annotate. */
export function parsedAnywhere<T>(places: Annotated, key: string, parse: (text: string) => T): T | undefined {
  return parsed({ ...places.central?.annotations, ...places.template, ...places.metadata }, key, parse);
}

/** Charts render an unset value as an empty string. */
export function unlessEmpty<T>(parse: (text: string) => T): (text: string) => T | undefined {
  return (text) => (text === "" ? undefined : parse(text));
}

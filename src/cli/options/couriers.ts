import { ParseError } from "../../model/errors.ts";
import { optional } from "./option.ts";

/** Such a URL is a credential, so the error does not quote it. */
export function parseHttpUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:") throw new ParseError("it is not an http or https URL");
  return url;
}

export const couriers = {
  title: "Instead of restarting",
  options: { webhookUrl: optional("URL", parseHttpUrl, "Send a POST for each change, and restart nothing") },
};

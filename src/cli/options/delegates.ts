import { parseNamespace } from "../../core/model/namespaces.ts";
import { ParseError, quote } from "../../util/errors.ts";
import { manifests } from "./manifests.ts";
import { choice, optional, value } from "./option.ts";

/** Such a URL is a credential, so the error does not quote it. */
export function parseHttpUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:") throw new ParseError("it is not an http or https URL");
  return url;
}

export const webhook = {
  title: "Instead of restarting",
  options: { webhookUrl: optional("URL", parseHttpUrl, "Send a POST for each change, and restart nothing") },
};

function parseRepositoryPath(text: string): string {
  if (text.split("/").includes("..")) throw new ParseError(`${quote(text)} leads out of the repository`);
  return text;
}

export const writeBack = {
  title: "Write-back",
  options: {
    gitRepo: optional("URL", String, "Commit restarts to this repository, for the GitOps tool to roll out"),
    gitBranch: optional("NAME", String, "The branch that the cluster follows. By default the repository's own"),
    gitPath: optional("DIR", parseRepositoryPath, "This cluster's folder. By default the whole repository"),
    gitNamespace: value("NAME", parseNamespace, "default", "For manifests to which the repository gives none"),
    gitPushBranch: optional("NAME", String, "Push to this side branch, for review"),
    gitFallback: choice(["none", "patch"], "With patch, what cannot be committed is restarted directly"),
    kustomizeArg: manifests.options.kustomizeArg,
  },
};

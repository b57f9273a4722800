import { parseProducer } from "../../repo/gitops/producers.ts";
import type { OptionsOf } from "../command.ts";
import { gitAccess } from "./git.ts";
import { findings, manifests, repeated } from "./manifests.ts";
import { list, optional, toggle } from "./option.ts";
import { reloader } from "./reloader.ts";
import { selection, verdict } from "./rules.ts";

const producer = list(
  "KIND.GROUP=FIELD",
  parseProducer,
  "An operator's resource that creates the Secret named in FIELD",
);

const comparing = {
  title: "Comparing",
  options: {
    path: repeated("DIR", "Only this folder, and the folders that it deploys"),
    rendered: toggle("BASE and HEAD are files or folders, not commits. One may be - for stdin"),
    helmValues: repeated("FILE", "A values file for local charts, looked for in each chart first"),
    helmArg: repeated("ARG", "Passed to helm template, such as --helm-arg=--api-versions=monitoring.coreos.com/v1"),
    allowRepository: repeated(
      "URL",
      "Also fetch from a repository at or under this URL that only the change names. * allows any",
    ),
    all: toggle("Render every application, and not only those that the change can reach"),
    producer,
    check: toggle("Exit 3 if anything restarts or is blocked, or if what changed could not be analysed"),
    reloadOnCreate: verdict.options.reloadOnCreate,
    reloadOnDelete: verdict.options.reloadOnDelete,
  },
};

export const diffGroups = [comparing, manifests, findings, selection, reloader] as const;
export type DiffOptions = OptionsOf<typeof diffGroups>;

const stamping = {
  title: "Stamping",
  options: {
    check: toggle("Write nothing, and exit 3 if a hash is out of date, or if nothing could be analysed"),
    keyFile: optional("FILE", String, "A key that makes plain Secrets safe to hash. Without it they are left out"),
    producer,
    commit: toggle("Commit the files that changed, and no others"),
    push: toggle("Commit, and push"),
    repo: optional("URL", String, "Work on a temporary clone, in which the paths are looked for"),
    branch: optional("NAME", String, "The branch to clone or to push to"),
    gitPushBranch: optional("NAME", String, "With --repo: push to this branch instead, for review"),
  },
};

export const stampGroups = [stamping, manifests, findings, selection, reloader, gitAccess] as const;
export type StampOptions = OptionsOf<typeof stampGroups>;

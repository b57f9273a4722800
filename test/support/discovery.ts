import { type Api, tolerate } from "./control-plane/api.ts";
import { eventually } from "./eventually.ts";

export interface ServedKind {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
}

/** Finds where the API server serves a kind. */
export class Discovery {
  private readonly known: ServedKind[] = [];

  constructor(private readonly api: Api) {}

  /** Waits for a kind that is not served, since a CRD takes a moment to appear. Of two groups, the first wins. */
  async find(kind: string, apiVersion?: string): Promise<ServedKind> {
    const matches = (served: ServedKind): boolean =>
      served.kind === kind && served.apiVersion === (apiVersion ?? served.apiVersion);
    const search = async (): Promise<ServedKind> => {
      for (const candidate of apiVersion ? [apiVersion] : await this.preferredVersions()) {
        const served = (await this.kindsIn(candidate)).find(matches);
        if (served === undefined) continue;
        this.known.push(served);
        return served;
      }
      throw new Error(`The API server does not serve the kind ${kind}${apiVersion ? ` in ${apiVersion}` : ""}`);
    };
    return this.known.find(matches) ?? eventually(search, { timeout: 20_000 });
  }

  private async preferredVersions(): Promise<string[]> {
    const { groups } = await this.api.get("/apis");
    return ["v1", ...groups.map((group: any) => group.preferredVersion.groupVersion)];
  }

  private async kindsIn(apiVersion: string): Promise<ServedKind[]> {
    const list = await this.api.get(groupPath(apiVersion)).catch(tolerate(404));
    return (list?.resources ?? [])
      .filter(({ name }: any) => !name.includes("/"))
      .map(({ kind, name, namespaced }: any) => ({ apiVersion, kind, plural: name, namespaced }));
  }
}

export function collectionPath({ apiVersion, plural, namespaced }: ServedKind, namespace: string): string {
  return `${groupPath(apiVersion)}${namespaced ? `/namespaces/${namespace}` : ""}/${plural}`;
}

function groupPath(apiVersion: string): string {
  return apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
}

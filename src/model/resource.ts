/** A collection that the API server serves, such as `apps/v1` `deployments`. */
export interface Resource {
  apiVersion: string;
  plural: string;
}

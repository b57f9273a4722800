import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: any;
  [field: string]: any;
}

export interface Endpoint {
  server: string;
  /** The PEM certificate that verifies the server. */
  ca: string;
  token: string;
}

export interface WatchEvent {
  type: "ADDED" | "MODIFIED" | "DELETED";
  object: KubeObject;
}

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** A rejection handler that turns these HTTP statuses into `undefined`. */
export function tolerate(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof ApiError && statuses.includes(error.status)) return undefined;
    throw error;
  };
}

const only = (kind: string) => ({ accept: `application/json;as=${kind};g=meta.k8s.io;v=v1` });

/** Shares no code with `src/`, so that a bug in the product's client cannot hide itself from the tests. */
export class Api {
  private readonly agent: Agent;

  constructor(private readonly endpoint: Endpoint) {
    this.agent = new Agent({ ca: endpoint.ca, keepAlive: true });
  }

  get(path: string): Promise<any> {
    return this.send("GET", path);
  }

  /** A list of only the objects' metadata. */
  async metadataOf(path: string): Promise<any> {
    return JSON.parse(await text(await this.open("GET", path, undefined, only("PartialObjectMetadataList"))));
  }

  post(path: string, body: object): Promise<any> {
    return this.send("POST", path, body);
  }

  put(path: string, body: object): Promise<any> {
    return this.send("PUT", path, body);
  }

  patch(path: string, body: object, type: "merge" | "strategic-merge" = "merge"): Promise<any> {
    return this.send("PATCH", path, body, `application/${type}-patch+json`);
  }

  apply(path: string, body: object, manager: string): Promise<any> {
    const query = new URLSearchParams({ fieldManager: manager, force: "true", fieldValidation: "Strict" });
    return this.send("PATCH", `${path}?${query}`, body, "application/apply-patch+yaml");
  }

  delete(path: string, options?: object): Promise<any> {
    return this.send("DELETE", path, options);
  }

  /** The API server's clock, in milliseconds, rounded down to the second. */
  async now(): Promise<number> {
    const response = await this.open("GET", "/version");
    await text(response);
    return Date.parse(response.headers.date!);
  }

  /** Yields every existing object as `ADDED` and then each change, or else the metadata of the changes `since` a version. */
  async *watch(path: string, fieldSelector = "", since?: string): AsyncGenerator<WatchEvent> {
    const query = new URLSearchParams({ watch: "true", resourceVersion: since ?? "0", fieldSelector });
    const input = await this.open("GET", `${path}?${query}`, undefined, since ? only("PartialObjectMetadata") : {});
    try {
      for await (const line of createInterface({ input })) {
        const event = JSON.parse(line);
        if (event.type === "ERROR") throw new ApiError(event.object.code, event.object.message);
        yield event;
      }
    } finally {
      input.destroy();
    }
  }

  /** Drops every connection, watches included. */
  close(): void {
    this.agent.destroy();
  }

  private async send(method: string, path: string, body?: object, contentType = "application/json"): Promise<any> {
    const response = await this.open(method, path, body, { "content-type": contentType });
    const answer = await text(response);
    return response.headers["content-type"] === "application/json" ? JSON.parse(answer) : answer;
  }

  private async open(method: string, path: string, body?: object, given = {}): Promise<IncomingMessage> {
    const payload = body === undefined ? "" : JSON.stringify(body);
    const headers = {
      authorization: `Bearer ${this.endpoint.token}`,
      ...given,
      "content-length": Buffer.byteLength(payload),
      // The API server takes the default field manager from it.
      "user-agent": "test",
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(this.endpoint.server + path, { method, headers, agent: this.agent }, resolve)
        .on("error", reject)
        .end(payload);
    });
    const status = response.statusCode!;
    if (status < 300) return response;
    const answer = await text(response);
    const cause = response.headers["content-type"] === "application/json" ? JSON.parse(answer).message : answer;
    throw new ApiError(status, `${method} ${path}: ${status} ${cause}`);
  }
}

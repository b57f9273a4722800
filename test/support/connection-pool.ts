import { Agent as HttpAgent } from "node:http";
import { Agent } from "node:https";

// The tests make thousands of short runs in one process, and TLS handshakes would be a sixth of the whole suite's CPU.
// So those runs reuse each other's connections to an API server, where their TLS settings are the same.
// Watches, proxies, other servers and processes of their own are left alone, and those are what the tests of connections use.

const ports = new Set<string>();
const pool = new Agent({ keepAlive: true, timeout: 5_000 });
const { addRequest } = HttpAgent.prototype as any;

/** Returns the function that ends it, since a later server may get the same port. */
export function shareConnectionsTo(server: string): () => void {
  const { port } = new URL(server);
  ports.add(port);
  return () => void ports.delete(port);
}

(Agent.prototype as any).addRequest = function (request, options) {
  const isDirect = this.constructor === Agent && this.keepAlive;
  const isPooled = isDirect && ports.has(String(options.port)) && !/[?&]watch=/.test(request.path);
  return isPooled
    ? addRequest.call(pool, request, { ...options, ...this.options })
    : addRequest.call(this, request, options);
};

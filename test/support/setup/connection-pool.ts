import { Agent as HttpAgent } from "node:http";
import { Agent } from "node:https";
import { inject } from "vitest";

// The tests make thousands of short runs in one process, and TLS handshakes would be a sixth of the whole suite's CPU.
// So those runs reuse each other's connections to the shared API server, where their TLS settings are the same.
// Watches, proxies, other servers and processes of their own are left alone, and those are what the tests of connections use.

const { port } = new URL(inject("cluster").server);
const pool = new Agent({ keepAlive: true, timeout: 5_000 });
const { addRequest } = HttpAgent.prototype as any;

(Agent.prototype as any).addRequest = function (request, options) {
  const isDirect = this.constructor === Agent && this.keepAlive;
  const isPooled = isDirect && String(options.port) === port && !/[?&]watch=/.test(request.path);
  return isPooled
    ? addRequest.call(pool, request, { ...options, ...this.options })
    : addRequest.call(this, request, options);
};

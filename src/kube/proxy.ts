import { BlockList, isIP } from "node:net";
import { UsageError } from "../util/errors.ts";

/** The proxy that kubectl would use: the cluster's `proxy-url`, else the environment's, by Go's rules. */
export function chooseProxy(server: URL, proxyUrl: string | null | undefined, env: NodeJS.ProcessEnv): URL | undefined {
  if (proxyUrl) return parseProxy(proxyUrl, "the cluster's proxy-url");

  const variable = server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const value = env[variable] || env[variable.toLowerCase()];
  if (!value) return undefined;

  const host = hostOf(server);
  const port = server.port || (server.protocol === "https:" ? "443" : "80");
  const exempt = (env.NO_PROXY || env.no_proxy || "").split(",").map((entry) => entry.trim().toLowerCase());
  if (host === "localhost" || ["127.0.0.0/8", "::1", ...exempt].some((entry) => matchesNoProxy(entry, host, port))) {
    return undefined;
  }
  return parseProxy(value.includes("://") ? value : `http://${value}`, variable);
}

/** A URL's host, without the brackets of an IPv6 address. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

function parseProxy(value: string, source: string): URL {
  // Go lets a SOCKS proxy resolve names, which Node's agent spells `socks5h`.
  const url = URL.parse(value.replace(/^socks5:/, "socks5h:"));
  if (url && ["http:", "https:", "socks5h:"].includes(url.protocol)) return url;
  // The value stays out of the message, since it may hold a password.
  throw new UsageError(`${source} must be an http://, https:// or socks5:// URL`);
}

function matchesNoProxy(entry: string, host: string, port: string): boolean {
  if (entry === "*") return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network) return inNetwork(host, network, Number(bits));
  if (isIP(entry)) return inNetwork(host, entry);

  const [, name, entryPort = port] = /^\[?(.+?)\]?(?::(\d+))?$/.exec(entry) ?? [];
  if (!name || entryPort !== port) return false;
  if (isIP(name) || isIP(host)) return inNetwork(host, name);
  const domain = name.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

function inNetwork(host: string, network: string, bits?: number): boolean {
  const version = isIP(network);
  const [family, width] = version === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  if (version === 0 || version !== isIP(host) || (bits ?? 0) > width) return false;
  const networks = new BlockList();
  networks.addSubnet(network, bits ?? width, family);
  return networks.check(host, family);
}

import { expect, test } from "vitest";
import { chooseProxy } from "../../../src/kube/proxy.ts";

const choose = (server, env, proxyUrl?) => chooseProxy(new URL(server), proxyUrl, env)?.href;

test("proxy-url wins over the environment, NO_PROXY included", () => {
  const env = { HTTPS_PROXY: "http://variable.invalid", NO_PROXY: "*" };

  expect(choose("https://api.invalid", env, "socks5://file.invalid:1080")).toBe("socks5h://file.invalid:1080");
});

test("the variable follows the server's scheme, in either case, and defaults to http://", () => {
  const env = { https_proxy: "secure.invalid:3128", HTTP_PROXY: "http://plain.invalid" };

  expect(choose("https://api.invalid", env)).toBe("http://secure.invalid:3128/");
  expect(choose("http://api.invalid", env)).toBe("http://plain.invalid/");
});

test.for([
  ["localhost", "", true],
  ["127.0.0.2", "", true],
  ["[::1]", "", true],
  ["api.corp.invalid", "", false],
  ["api.corp.invalid", "*", true],
  ["api.corp.invalid", "other, CORP.invalid", true],
  ["api.corp.invalid", "*.corp.invalid", true],
  ["corp.invalid", ".corp.invalid", false],
  ["megacorp.invalid", "corp.invalid", false],
  ["corp.invalid", "corp.invalid:443", true],
  ["corp.invalid:6443", "corp.invalid:443", false],
  ["192.0.2.1", "192.0.2.0/24", true],
  ["192.0.2.1", "192.0.2.128/25", false],
  ["192.0.2.1", "2.1", false],
  ["192.0.2.1", "192.0.2.0/99,2001:db8::/32", false],
  ["[2001:db8::1]", "2001:db8::/32", true],
  ["[2001:db8::1]:6443", "[2001:db8::1]:6443", true],
])("whether %s goes direct under NO_PROXY=%j is %s", ([host, NO_PROXY, direct]) => {
  expect(choose(`https://${host}`, { HTTPS_PROXY: "proxy.invalid", NO_PROXY }) === undefined).toBe(direct);
});

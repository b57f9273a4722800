import { generateKeyPairSync, randomBytes } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { generate } from "selfsigned";

export interface KeyPair {
  cert: string;
  key: string;
}

export interface Credentials {
  token: string;
  serving: KeyPair;
  client: KeyPair;
  files: Record<"tokens" | "servingCert" | "servingKey" | "clientCa" | "signingKey", string>;
}

/** Makes an administrator's token and client certificate, and the API server's own keys. */
export async function writeCredentials(directory: string, otherAddresses: string[] = []): Promise<Credentials> {
  const token = randomBytes(24).toString("hex");
  const serving = await selfSigned("kube-apiserver", "serverAuth", otherAddresses);
  const client = await selfSigned("certificate-admin", "clientAuth");
  const signingKey = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey;
  const write = async (name: string, content: string | Buffer): Promise<string> => {
    await writeFile(join(directory, name), content, { mode: 0o600 });
    return join(directory, name);
  };
  const files = {
    tokens: await write("tokens.csv", `${token},admin,admin,system:masters\n`),
    servingCert: await write("serving.crt", serving.cert),
    servingKey: await write("serving.key", serving.key),
    clientCa: await write("client.crt", client.cert),
    signingKey: await write("signing.key", signingKey.export({ type: "sec1", format: "pem" })),
  };
  return { token, serving, client, files };
}

/** Each certificate is its own authority. Kubernetes reads a client's group from the organization. */
export async function selfSigned(
  commonName: string,
  usage: "serverAuth" | "clientAuth",
  otherAddresses: string[] = [],
): Promise<KeyPair> {
  const subject = [
    { name: "commonName", value: commonName },
    { name: "organizationName", value: "system:masters" },
  ];
  const pems = await generate(subject, {
    keyType: "ec",
    algorithm: "sha256",
    // Still valid to a client whose clock a test has set back.
    notBeforeDate: new Date(Date.now() - 24 * 3600_000),
    extensions: [
      { name: "basicConstraints", cA: true },
      { name: "keyUsage", digitalSignature: true, keyCertSign: true },
      { name: "extKeyUsage", [usage]: true },
      { name: "subjectAltName", altNames: ["127.0.0.1", ...otherAddresses].map((ip) => ({ type: 7, ip })) },
    ],
  });
  return { cert: pems.cert, key: pems.private };
}

import { ParseError, quote } from "../../util/errors.ts";

/** An operator's resource that creates a Secret or a ConfigMap in its own namespace. */
export interface Producer {
  kind: string;
  group: string;
  creates: "Secret" | "ConfigMap";
  /** The fields that may hold the name of what it creates. The first that is set counts. `*` stands for each item,
   * and `+-app` appends `-app`. */
  nameFields: string[];
}

/** In the notation of `--producer`, which adds to this table. */
const builtIn = [
  "ExternalSecret.external-secrets.io=spec.target.name|metadata.name",
  "SealedSecret.bitnami.com=metadata.name",
  "Certificate.cert-manager.io=spec.secretName",
  "VaultStaticSecret.secrets.hashicorp.com=spec.destination.name",
  "VaultDynamicSecret.secrets.hashicorp.com=spec.destination.name",
  "VaultPKISecret.secrets.hashicorp.com=spec.destination.name",
  "HCPVaultSecretsApp.secrets.hashicorp.com=spec.destination.name",
  "VaultSecret.ricoberger.de=metadata.name",
  "SopsSecret.isindir.github.com=spec.secretTemplates.*.name",
  "OnePasswordItem.onepassword.com=metadata.name",
  "DopplerSecret.secrets.doppler.com=spec.managedSecret.name",
  "InfisicalSecret.secrets.infisical.com=spec.managedKubeSecretReferences.*.secretName|spec.managedSecretReference.secretName",
  "BitwardenSecret.k8s.bitwarden.com=spec.secretName",
  "AzureKeyVaultSecret.spv.no=spec.output.secret.name",
  "SecretProviderClass.secrets-store.csi.x-k8s.io=spec.secretObjects.*.secretName",
  "KafkaUser.kafka.strimzi.io=metadata.name",
  "Cluster.postgresql.cnpg.io=metadata.name+-app",
  "Ingress.networking.k8s.io=spec.tls.*.secretName",
  "ObjectBucketClaim.objectbucket.io=metadata.name",
  "ObjectBucketClaim.objectbucket.io=ConfigMap:metadata.name",
];

export function parseProducer(text: string): Producer {
  const [, kind, group, creates = "Secret", fields] =
    /^([A-Za-z0-9]+)\.([a-z0-9.-]+)=(?:(Secret|ConfigMap):)?([\w.*|+-]+)$/.exec(text.trim()) ?? [];
  if (!kind || !group || !fields)
    throw new ParseError(`${quote(text)} is not KIND.GROUP=FIELD, such as Certificate.cert-manager.io=spec.secretName`);
  return { kind, group, creates: creates as Producer["creates"], nameFields: fields.split("|") };
}

export function withBuiltInProducers(more: readonly Producer[]): Producer[] {
  return [...builtIn.map(parseProducer), ...more];
}

/** The Secrets and ConfigMaps that an object has an operator create. */
export function productsOf(
  { apiVersion, kind, object }: { apiVersion: string; kind: string; object: unknown },
  producers: readonly Producer[],
): { kind: Producer["creates"]; name: string }[] {
  // An Ingress has its Secret created only if it asks cert-manager for it.
  if (kind === "Ingress" && !JSON.stringify(valuesAt(object, ["metadata"])).includes("cert-manager.io/")) return [];
  return producers
    .filter((producer) => producer.kind === kind && apiVersion.startsWith(`${producer.group}/`))
    .flatMap(({ creates, nameFields }) => {
      const names = nameFields.map((field) => {
        const [path = "", suffix = ""] = field.split("+");
        return valuesAt(object, path.split(".")).flatMap((name) => (typeof name === "string" ? name + suffix : []));
      });
      return (names.find(({ length }) => length > 0) ?? []).map((name) => ({ kind: creates, name }));
    });
}

function valuesAt(value: unknown, [step, ...rest]: string[]): unknown[] {
  if (step === undefined) return [value];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) => (step === "*" || step === key ? valuesAt(item, rest) : []));
}

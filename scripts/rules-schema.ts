import { toJsonSchema } from "@valibot/to-json-schema";
import { defaultKeys } from "../src/core/selection/keys.ts";
import { rulesSchema } from "../src/core/selection/rules-schema.ts";
import type { Files } from "./files.ts";

/** The JSON Schema of `--config`, for editors. It knows the annotations by their default names. */
export function rulesSchemaFile(): Files {
  const schema = { title: "Restamp's central rules", ...toJsonSchema(rulesSchema(defaultKeys)) };
  return { "manifests/rules.schema.json": `${JSON.stringify(schema, null, 2)}\n` };
}

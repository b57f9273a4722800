import { expect, test } from "vitest";
import released from "../../../compat/fixtures/stamps.json" with { type: "json" };
import { decodeStamp, encodeStamp, stampIn } from "../../../../src/core/stamp/codec.ts";
import { policyFrom } from "../../../support/scene.ts";

const context = { now: Date.UTC(2100, 0), policy: policyFrom() };

test.for(Object.entries(released))("the first release's stamp %s is encoded to the same bytes", ([, text]) => {
  expect(encodeStamp(stampIn(decodeStamp(text, context))!)).toBe(text);
});

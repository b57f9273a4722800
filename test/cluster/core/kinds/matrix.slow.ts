import { checklist } from "./checklist.ts";
import { testWithCrds } from "./crds.ts";
import { Fleet } from "./fleet.ts";

const test = testWithCrds({ controllers: false, kubelet: false });

test("each annotation and way of referring restarts every kind for its own sources, and no others", async ({ ns }) => {
  const fleet = await Fleet.adopted(ns, checklist);
  await fleet.editEachKind();
  await fleet.editOnlyLabels();
});

import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { alertGroups } from "../../../scripts/deploy/monitoring.ts";
import { find, helm } from "./render.ts";

test.for(alertGroups.flatMap(({ rules }) => rules))("$alert links to its own runbook", ({ alert, annotations }) => {
  const [page, anchor] = annotations.runbook_url.split("#");
  expect(anchor).toBe(alert.toLowerCase());
  expect(readFileSync(page!, "utf8")).toContain(`# ${alert}\n`);
});

test("the chart puts every runbook under the address that it is given", async () => {
  const runbookUrl = "https://wiki.example.com/restamp?page=on-call&v=$1";
  const { spec } = find(await helm({ prometheusRule: { enabled: true, runbookUrl } }), "PrometheusRule");
  const linked = alertGroups.map(({ rules }) =>
    rules.map((rule) => ({
      ...rule,
      annotations: { ...rule.annotations, runbook_url: `${runbookUrl}#${rule.alert.toLowerCase()}` },
    })),
  );
  expect(spec.groups.map(({ rules }) => rules)).toEqual(linked);
});

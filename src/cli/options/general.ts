import { logLevels } from "../../util/log-levels.ts";
import { parseChoice } from "../../util/scalars.ts";
import { choice, value } from "./option.ts";

export const logging = {
  title: "Logs",
  options: {
    logLevel: value("LEVEL", (text) => parseChoice(text, logLevels), "info", `One of ${logLevels.join(", ")}`),
    logFormat: choice(["text", "json"], "The format of the logs, which go to stderr"),
  },
};

export const reporting = {
  title: "Report",
  options: {
    output: choice(["table", "json", "wide"], "The report's format. wide wraps and leaves out nothing", { short: "o" }),
  },
};

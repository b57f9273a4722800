// A health check judges a rollout by the application's own signs. docs/checks.md describes each field.

export const mostChecks = 5;
export const longestCheckName = 40;

export type Check = {
  name: string;
  interval: number;
  timeout: number;
  /** How many readings in a row must fail. */
  failures: number;
  soak: number;
} & (PrometheusCheck | HttpCheck);

export interface PrometheusCheck {
  type: "prometheus";
  url: string;
  /** The query, with the names of one workload and its pods filled in. */
  query: (subject: Subject) => string;
  min?: number;
  max?: number;
  passesWithoutData: boolean;
  headers: Record<string, string>;
  tokenFile?: string;
  caFile?: string;
}

export interface HttpCheck {
  type: "http";
  scheme: "http" | "https";
  /** A number, or the name of a port. */
  port: string;
  path: string;
}

/** What a reading is about. */
export interface Subject {
  namespace: string;
  workload: string;
  pods: string[];
}

export const checkResults = ["pass", "fail", "unknown"] as const;
export type CheckResult = (typeof checkResults)[number];

export interface Answer {
  result: CheckResult;
  /** What came back, such as `0.5 is over 0.01`. It holds nothing that a pod wrote. */
  text: string;
  /** The query as it was sent. */
  query?: string;
}

export interface Reading extends Answer {
  /** When it was begun. */
  at: number;
  /** After a failure: the results for some consumers that are still on the old value. */
  peers?: CheckResult[];
}

/** What a stamp keeps of one check during a rollout. It changes with the result, and not with every reading. */
export interface CheckState {
  name: string;
  /** The result before the restart. */
  before?: CheckResult;
  result?: CheckResult;
  /** When the reading was begun that last changed this. */
  at?: number;
  /** How many readings have failed since one passed. */
  failed?: number;
  /** What came back, unless it passed. */
  text?: string;
}

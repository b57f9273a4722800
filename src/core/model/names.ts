// The names under which Restamp writes. They are stored data: see docs/stamp-format.md.

export const fieldManager = "restamp";
export const stampKey = "restamp.io/stamp";
export const tokenKey = "restamp.io/restart";
export const tokenVariable = "RESTAMP_RESTART";
export const gitTokenKey = "restamp.io/git-restart";
export const gitHashKey = "restamp.io/git-hash";
/** On the two Jobs that stand in for one while it is recreated. */
export const recreatesKey = "restamp.io/recreates";
/** On a pod: how far its reload has come. */
export const reloadKey = "restamp.io/reload";
export const keySecretName = "restamp-key";
export const stateConfigMapName = "restamp-state";
export const historyConfigMapName = "restamp-history";
/** On the Lease: what this install has been able to read before. */
export const readableKey = "restamp.io/readable";
/** On the Lease: since when the rules and the key have been what they are. */
export const rulesEpochKey = "restamp.io/rules-since";
export const keyEpochKey = "restamp.io/key-since";
/** On the Lease: passes have kept their state, so a ConfigMap without it has been emptied. */
export const stateKeptKey = "restamp.io/state-kept";
/** On the Lease: when the last pass over the whole scope began. */
export const wholePassKey = "restamp.io/whole-pass";
/** On the Lease: what the last one-shot passes saw, so that the next reads only what has been written since. */
export const marksKey = "restamp.io/marks";

// The annotations that users write.

export const ownDomain = "restamp.io";
export const urgentKey = `${ownDomain}/urgent`;

export const allowEmptyKey = `${ownDomain}/allow-empty`;
export const validateKey = `${ownDomain}/validate`;
export const shareWithKey = `${ownDomain}/share-with`;
export const sourceNamespacesKey = `${ownDomain}/source-namespaces`;
export const settingKeys = {
  cooldown: `${ownDomain}/cooldown`,
  window: `${ownDomain}/window`,
  after: `${ownDomain}/after`,
  hold: `${ownDomain}/hold`,
  strategy: `${ownDomain}/strategy`,
  canary: `${ownDomain}/canary`,
  stage: `${ownDomain}/stage`,
  soak: `${ownDomain}/soak`,
  rerun: `${ownDomain}/rerun`,
  /** On a source too. */
  pin: `${ownDomain}/pin`,
  signal: `${ownDomain}/signal`,
  checks: `${ownDomain}/checks`,
  reloadUrl: `${ownDomain}/reload-url`,
  reloadFallback: `${ownDomain}/reload-fallback`,
} as const;

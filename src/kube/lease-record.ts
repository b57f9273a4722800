export interface Lease {
  apiVersion?: string;
  kind?: string;
  metadata: { name: string; resourceVersion?: string; creationTimestamp?: string };
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export const leases = { apiVersion: "coordination.k8s.io/v1", plural: "leases" };
export const leaseName = "restamp";

/** `now` is the server's time. `unchangedMs` covers for a `renewTime` that lies in the future. */
export function isFree({ spec = {} }: Lease, now: number, unchangedMs: number): boolean {
  const durationMs = (spec.leaseDurationSeconds ?? 0) * 1000;
  return !spec.holderIdentity || now >= Date.parse(spec.renewTime ?? "") + durationMs || unchangedMs >= durationMs;
}

export function claimed(lease: Lease | undefined, holder: string, durationSeconds: number, now: number): Lease {
  const handovers = lease?.spec?.holderIdentity === holder ? 0 : 1;
  return {
    ...(lease ?? { apiVersion: leases.apiVersion, kind: "Lease", metadata: { name: leaseName } }),
    spec: {
      holderIdentity: holder,
      leaseDurationSeconds: durationSeconds,
      acquireTime: microTime(now),
      renewTime: microTime(now),
      leaseTransitions: lease ? (lease.spec?.leaseTransitions ?? 0) + handovers : 0,
    },
  };
}

export function renewed(lease: Lease, now: number): Lease {
  return { ...lease, spec: { ...lease.spec, renewTime: microTime(now) } };
}

export function released(lease: Lease, now: number): Lease {
  return { ...lease, spec: { ...lease.spec, holderIdentity: "", leaseDurationSeconds: 1, renewTime: microTime(now) } };
}

export function createdAt(lease: Lease | undefined): number | undefined {
  const timestamp = lease?.metadata.creationTimestamp;
  return timestamp ? Date.parse(timestamp) : undefined;
}

/** The API server accepts exactly six fractional digits. */
function microTime(epochMs: number): string {
  return new Date(epochMs).toISOString().replace("Z", "000Z");
}

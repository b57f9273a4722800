// The Lease as the API server stores it: what it says, and what each step of holding it writes.

export interface Lease {
  apiVersion?: string;
  kind?: string;
  metadata: {
    name: string;
    resourceVersion?: string;
    creationTimestamp?: string;
    annotations?: Record<string, string>;
  };
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

/** `now` is the server's time. `unchangedMs` lets a Lease expire even if its `renewTime` is in the future. */
export function isFree({ spec = {} }: Lease, now: number, unchangedMs: number): boolean {
  const durationMs = (spec.leaseDurationSeconds ?? 0) * 1000;
  return !spec.holderIdentity || now >= Date.parse(spec.renewTime ?? "") + durationMs || unchangedMs >= durationMs;
}

export function claimed(lease: Lease, holder: string, durationSeconds: number, now: number): Lease {
  const handovers = lease.spec?.holderIdentity === holder ? 0 : 1;
  return {
    ...lease,
    spec: {
      holderIdentity: holder,
      leaseDurationSeconds: durationSeconds,
      acquireTime: microTime(now),
      renewTime: microTime(now),
      leaseTransitions: lease.metadata.resourceVersion ? (lease.spec?.leaseTransitions ?? 0) + handovers : 0,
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

export function renewTimeOf(lease: Lease | undefined): number | undefined {
  const timestamp = lease?.spec?.renewTime;
  return timestamp ? Date.parse(timestamp) : undefined;
}

/** The API server accepts exactly six fractional digits. */
function microTime(epochMs: number): string {
  return new Date(epochMs).toISOString().replace("Z", "000Z");
}

/** The server returned an error, or a response that is not what the request asks for. */
export class ApiError extends Error {
  readonly status: number;
  /** The reason in the API server's own Status, such as `Conflict`. A proxy's error page has none. */
  readonly reason?: string;
  /** The object that the Status names. A 404 may be about the namespace and not the object in it. */
  readonly subject?: { plural: string; name: string };
  /** An earlier attempt of this same write got no clear response, so the server may have applied it. */
  readonly afterLostReply: boolean;

  constructor(
    message: string,
    details: Pick<ApiError, "status" | "reason" | "subject"> & { afterLostReply?: boolean },
  ) {
    super(message);
    this.status = details.status;
    this.reason = details.reason;
    this.subject = details.subject;
    this.afterLostReply = details.afterLostReply ?? false;
  }
}

/** No complete response arrived. If the request was a write, the server may have applied it. */
export class UnreachableError extends Error {}

/** A response exceeded the size limit. A list reacts by asking for smaller pages. */
export class ResponseTooLargeError extends Error {}

/** The credential plugin or auth provider returned no credentials. */
export class CredentialsError extends Error {}

/** Another pass held the Lease for the whole of `--lock-timeout`. */
export class LockTimeoutError extends Error {}

/** A stale resourceVersion, a failed precondition, or a name that is taken. */
export function isConflict(error: unknown): error is ApiError {
  return error instanceof ApiError && error.status === 409;
}

export function isForbidden(error: unknown): error is ApiError {
  return error instanceof ApiError && error.status === 403;
}

/** Matches only the API server's own NotFound. A proxy's 404 does not show that the object is gone. */
export function isNotFound(error: unknown): error is ApiError {
  return error instanceof ApiError && error.status === 404 && error.reason === "NotFound";
}

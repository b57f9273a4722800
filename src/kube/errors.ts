/** The server answered, and the answer was a refusal or made no sense. */
export class ApiError extends Error {
  readonly status: number;
  /** The reason in the API server's own Status, such as `Conflict`. A proxy's error page has none. */
  readonly reason?: string;
  /** What the Status is about. A 404 may be about the object's namespace, or about nothing that is served. */
  readonly subject?: { plural: string; name: string };
  /** An earlier attempt of this same write got no clear answer, so it may have landed. */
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

/** No whole answer came from the server. If the request was a write, it may have landed. */
export class UnreachableError extends Error {}

/** The credential plugin or auth provider gave nothing to sign a request with. */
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

/** The API server itself found no such thing. A proxy's 404 proves nothing, and does not count. */
export function isNotFound(error: unknown): error is ApiError {
  return error instanceof ApiError && error.status === 404 && error.reason === "NotFound";
}

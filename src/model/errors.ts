/** The user's input is wrong. The message names the cause and the place. Exit status 2. */
export class InputError extends Error {
  override readonly name = 'InputError';
}

/** Temporal, the worker or the database cannot be reached. Exit status 3. */
export class UnavailableError extends Error {
  override readonly name = 'UnavailableError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `ENOENT` or `ECONNREFUSED` of a system error. */
export function codeOf(error: unknown): unknown {
  return error instanceof Error && 'code' in error ? error.code : undefined;
}

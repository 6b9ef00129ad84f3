import { setTimeout as sleep } from 'node:timers/promises';

/** Sleeps, and wakes early without an error when the signal aborts. */
export async function pause(durationMs: number, signal?: AbortSignal): Promise<void> {
  await sleep(durationMs, undefined, { signal }).catch(() => undefined);
}

export interface Pace {
  /** The pause after a step that found work. Each quiet step lengthens it by a tenth, but never past `quietMs`. */
  readonly busyMs: number;
  readonly quietMs: number;
}

/** Repeats a step until the signal aborts. The step says whether it found work; an error does not end it. */
export async function repeat(
  step: () => Promise<boolean | void>,
  options: Pace & { readonly signal: AbortSignal; readonly onError: (error: unknown) => void },
): Promise<void> {
  let pauseMs = options.busyMs;
  while (!options.signal.aborted) {
    try {
      pauseMs = (await step()) ? options.busyMs : Math.min(pauseMs * 1.1, options.quietMs);
    } catch (error) {
      options.onError(error);
      pauseMs = options.quietMs;
    }
    await pause(pauseMs, options.signal);
  }
}

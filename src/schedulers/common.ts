/** What several plugins need. */
import { entryAt, isPlainFile, readPart } from '../system/job-files.js';
import { pause } from '../system/loop.js';
import { CommandError } from './command.js';
import { Refusal, type SlotReport, type Slots, type SlotStatus } from './scheduler.js';

/** Only a known refusal counts as one. After any other error the scheduler may yet have taken the jobs. */
export function refusingOn(pattern: RegExp): (error: unknown) => never {
  return (error) => {
    throw error instanceof CommandError && pattern.test(error.message) ? new Refusal(error.message) : error;
  };
}

export function reportsFor(
  submissions: readonly Slots[],
  statusOf: (submission: Slots, slot: number) => SlotStatus | undefined,
): SlotReport[] {
  return submissions.flatMap((submission) =>
    submission.slots.flatMap((slot) => {
      const status = statusOf(submission, slot);
      return status ? [{ ...status, key: submission.key, slot }] : [];
    }),
  );
}

const CONFIRMATION_PAUSES_MS = [200, 500, 1000, 2000, 4000, 8000];

/** A cancellation is only a request, and a retry must not run beside the attempt that it replaces. */
export async function untilStopped(scheduler: string, countRemaining: () => Promise<number>): Promise<void> {
  for (const pauseMs of CONFIRMATION_PAUSES_MS) {
    await pause(pauseMs);
    if ((await countRemaining()) === 0) return;
  }
  throw new Error(`${scheduler} is still stopping cancelled jobs`);
}

const TAIL_STEP_BYTES = 16 * 2 ** 20;

/** Follows a file that grows by whole records. A job may write to it, so one call reads only so much. */
export class Tail {
  readonly #file: string;
  readonly #terminator: string;
  readonly #stepBytes: number;
  #offset = 0;

  constructor(file: string, terminator: string, stepBytes: number = TAIL_STEP_BYTES) {
    this.#stepBytes = stepBytes;
    this.#file = file;
    this.#terminator = terminator;
  }

  /** The records that were completed since the last call. */
  async read(): Promise<string[]> {
    const stats = await entryAt(this.#file);
    if (!isPlainFile(stats) || stats.size <= this.#offset) return [];
    const bytes = await readPart(
      this.#file,
      this.#offset,
      Math.min(stats.size - this.#offset, this.#stepBytes),
    );
    const end = bytes.lastIndexOf(this.#terminator);
    // No record is as long as a whole step.
    if (end < 0 && bytes.length === this.#stepBytes) this.#offset += bytes.length;
    if (end < 0) return [];
    this.#offset += end + this.#terminator.length;
    return bytes.toString('utf8', 0, end).split(this.#terminator);
  }
}

/** What a plugin remembers of each open submission. All of it can be read again after a restart. */
export class Memory<Value> {
  readonly #values = new Map<string, Value>();

  of({ key }: { readonly key: string }, create: () => Value): Value {
    const value = this.#values.get(key) ?? create();
    this.#values.set(key, value);
    return value;
  }

  keepOnly(submissions: readonly { readonly key: string }[]): void {
    const open = new Set(submissions.map(({ key }) => key));
    for (const key of this.#values.keys()) if (!open.has(key)) this.#values.delete(key);
  }
}

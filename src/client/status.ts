import { outage } from '../embedded/health.js';
import { UnavailableError } from '../model/errors.js';
import { isFinal, type JobCounts, type RequestState } from '../model/states.js';
import type { Ledger } from '../store/ledger.js';
import { countJobs } from '../store/requests.js';
import { pause } from '../system/loop.js';
import { notesOn } from './notes.js';

export interface Status {
  readonly name: string;
  readonly state: RequestState;
  readonly bulkSize: number;
  /** They add up to the total. */
  readonly counts: JobCounts;
  /** Sentences on what the request waits for, or has ignored. */
  readonly notes: readonly string[];
}

export interface WaitOptions {
  readonly onProgress?: (status: Status) => void;
  /** Ends the waiting, never the request. */
  readonly signal?: AbortSignal;
}

const POLL_INTERVAL_MS = 100;

/** Long enough for a restart. Services that were down all along are reported sooner. */
const OUTAGE_LIMIT_MS = 15_000;
const INITIAL_OUTAGE_LIMIT_MS = 2000;

export async function readStatus({ db }: Ledger, name: string): Promise<Status> {
  const { request, counts } = await countJobs(db, name);
  const { state, bulkSize } = request;
  const notes = await notesOn(db, request);
  return { name, state, bulkSize, counts, notes };
}

export async function waitForEnd(
  ledger: Ledger,
  name: string,
  { onProgress, signal }: WaitOptions,
): Promise<Status> {
  let deadline = Date.now() + INITIAL_OUTAGE_LIMIT_MS;
  for (;;) {
    signal?.throwIfAborted();
    const readAt = Date.now();
    const status = await readStatus(ledger, name);
    onProgress?.(status);
    if (isFinal(status.state)) return status;

    const problem = await outage(ledger);
    if (!problem) deadline = Date.now() + OUTAGE_LIMIT_MS;
    else if (Date.now() > deadline)
      throw new UnavailableError(`${name} is safe, but cannot go on. ${problem}`);
    // A large request is looked at less often, so that watching it takes a tenth of a core at most.
    await pause(Math.max(POLL_INTERVAL_MS, 10 * (Date.now() - readAt)), signal);
  }
}

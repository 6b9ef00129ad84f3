import { outage } from '../embedded/health.js';
import { UnavailableError } from '../model/errors.js';
import { isFinal, type JobCounts, type RequestState } from '../model/states.js';
import type { Ledger } from '../store/ledger.js';
import { countJobs, type Request } from '../store/requests.js';
import { pause } from '../system/loop.js';
import { jobsEnded } from '../system/figures.js';
import { notesOn } from './notes.js';
import { readTrends, type Trends } from './trends.js';

export interface Status extends Trends {
  readonly name: string;
  readonly state: RequestState;
  readonly bulkSize: number;
  /** They add up to the total. */
  readonly counts: JobCounts;
  /** Sentences on what the request waits for, or has ignored. */
  readonly notes: readonly string[];
  /** At the present rate. `null` unless the request is running and its total is known. */
  readonly secondsLeft: number | null;
  /** In ISO 8601, when the scheduler last answered a query or took a submission. */
  readonly schedulerSeenAt: string | null;
}

export interface WaitOptions {
  readonly onProgress?: (status: Status) => void;
  /** Ends the waiting, never the request. */
  readonly signal?: AbortSignal;
}

const POLL_INTERVAL_MS = 100;
const TRENDS_INTERVAL_MS = 1000;

/** Long enough for a restart. Services that were down all along are reported sooner. */
const OUTAGE_LIMIT_MS = 15_000;
const INITIAL_OUTAGE_LIMIT_MS = 2000;

export async function readStatus(
  ledger: Ledger,
  name: string,
  trendsOf = (request: Request): Promise<Trends> => readTrends(ledger.db, request),
): Promise<Status> {
  const { request, counts } = await countJobs(ledger.db, name);
  const { state, bulkSize } = request;
  const notes = await notesOn(ledger, request);
  const { jobsPerSecond, sites } = await trendsOf(request);
  const left = counts.total - jobsEnded(counts);
  const isHeadingForEnd = state === 'running' && request.planned && !request.killed && left > 0;
  const secondsLeft = isHeadingForEnd && jobsPerSecond ? Math.ceil(left / jobsPerSecond) : null;
  const schedulerSeenAt = request.schedulerSeenAt ? new Date(request.schedulerSeenAt).toISOString() : null;
  return { name, state, bulkSize, counts, notes, jobsPerSecond, secondsLeft, schedulerSeenAt, sites };
}

export async function waitForEnd(
  ledger: Ledger,
  name: string,
  { onProgress, signal }: WaitOptions,
): Promise<Status> {
  let deadline = Date.now() + INITIAL_OUTAGE_LIMIT_MS;
  let trends: Trends | undefined;
  let trendsAt = 0;
  for (;;) {
    signal?.throwIfAborted();
    let readAt = Date.now();
    // Trends cost more than counts. They are read less often, and their time does not lengthen the pause.
    const status = await readStatus(ledger, name, async (request) => {
      const startedAt = Date.now();
      if (trends && startedAt < trendsAt + TRENDS_INTERVAL_MS && !isFinal(request.state)) return trends;
      trends = await readTrends(ledger.db, request);
      trendsAt = Date.now();
      readAt += trendsAt - startedAt;
      return trends;
    });
    onProgress?.(status);
    if (isFinal(status.state)) return status;

    const problem = await outage(ledger);
    if (!problem) deadline = Date.now() + OUTAGE_LIMIT_MS;
    else if (Date.now() > deadline)
      throw new UnavailableError(`${name} is safe, but cannot go on. ${problem}`);
    // A large request is looked at less often, so that counting it takes a tenth of a core at most.
    await pause(Math.max(POLL_INTERVAL_MS, 10 * (Date.now() - readAt)), signal);
  }
}

import { outage } from '../embedded/health.js';
import { UnavailableError } from '../model/errors.js';
import { isFinal, type JobCounts, type RequestState } from '../model/states.js';
import { liveAttempts } from '../store/attempts.js';
import type { Ledger } from '../store/ledger.js';
import { blocksOf } from '../store/output-blocks.js';
import { unplaceableJobs } from '../store/placement.js';
import { countJobs } from '../store/requests.js';
import { pause } from '../system/loop.js';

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
const REASONS_SHOWN = 5;

/** Long enough for a restart. Services that were down all along are reported sooner. */
const OUTAGE_LIMIT_MS = 15_000;
const INITIAL_OUTAGE_LIMIT_MS = 2000;

export async function readStatus({ db }: Ledger, name: string): Promise<Status> {
  const { request, counts } = await countJobs(db, name);
  const { state, bulkSize } = request;
  const notes = [request.notice, request.queueNote].flatMap((note) => note ?? []);
  const reason = request.hold?.reason.replace(/\.$/, '');
  if (state === 'paused') notes.push(`It is paused: ${reason}. Go on with: bulkflow resume ${name}`);
  else if (reason) notes.push(`Submission waits, and spends no attempts: ${reason}.`);
  const isBeingKilled = request.killed && (await liveAttempts(db, name, { killRequested: true })).length > 0;
  if (isBeingKilled) notes.push('It is being killed.');
  else if (request.unreleasedJobs + request.unfinishedJobs === 0 && request.openBulks > 1) {
    notes.push('All jobs have ended. Their workflows are closing, and cleanup follows.');
  }
  if (request.spec.release === 'manual' && request.unreleasedJobs > 0) {
    notes.push(`${request.unreleasedJobs} jobs wait for: bulkflow resources-available ${name}`);
  }
  if (!request.planned && !request.killed && request.spec.input) {
    notes.push(
      request.planProblem
        ? `Reading its input waits: ${request.planProblem}`
        : 'Its input is being read, so the total grows.',
    );
  }
  if (request.publishProblem) {
    const blocks = (await blocksOf(db, name, ['closed', 'catalogued'])).length;
    notes.push(`Registration of ${blocks} closed blocks waits, and loses nothing: ${request.publishProblem}`);
  }
  if (request.spec.sites && !request.killed && !isFinal(state)) {
    const reasons = [...(await unplaceableJobs(db, request))].toSorted(([, a], [, b]) => b - a);
    notes.push(
      ...reasons
        .slice(0, REASONS_SHOWN)
        .map(([why, jobs]) => `${jobs} of its jobs cannot be placed: ${why}.`),
    );
    if (reasons.length > REASONS_SHOWN)
      notes.push(`Others wait for other reasons. See: bulkflow explain ${name} JOB`);
  }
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

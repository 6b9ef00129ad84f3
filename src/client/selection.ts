/** Picks some of a request's jobs. */
import { chunks, range } from '../model/collections.js';
import { InputError } from '../model/errors.js';
import { parseRanges } from '../model/ranges.js';
import { CAUSES, JOB_STATES, type Cause, type JobState } from '../model/states.js';
import { findJobNumbers } from '../store/history.js';
import type { Ledger } from '../store/ledger.js';
import type { Request } from '../store/requests.js';
import { ROWS_PER_STATEMENT } from '../store/tables.js';
import { readJobs, type Job } from './jobs.js';

/** A job must meet all that is given. Cause and site are those of its last attempt. */
export interface JobFilter {
  /** Such as `3,7-12`. */
  readonly jobs?: string;
  readonly state?: JobState;
  readonly cause?: Cause;
  readonly site?: string;
}

function checkChoice(label: string, value: string | undefined, choices: readonly string[]): void {
  if (value !== undefined && !choices.includes(value))
    throw new InputError(`A ${label} is one of ${choices.join(', ')}, not "${value}".`);
}

/** The ledger narrows the search, unless jobs that have no row yet could match. */
async function candidates(
  { db }: Ledger,
  request: Request,
  { jobs, state, cause, site }: JobFilter,
): Promise<number[]> {
  if (jobs !== undefined) return parseRanges(jobs, request.jobCount);
  const phase = state === 'waiting' || (state === 'killed' && request.killed) ? undefined : state;
  return (phase ?? cause ?? site) === undefined
    ? range(request.jobCount)
    : findJobNumbers(db, request.name, { phase, cause, site });
}

/** Reads a page at a time, so that memory hardly grows with the request. */
export async function* selectJobs(ledger: Ledger, request: Request, filter: JobFilter): AsyncGenerator<Job> {
  const { state, cause, site } = filter;
  checkChoice('state', state, JOB_STATES);
  checkChoice('cause', cause, CAUSES);
  for (const numbers of chunks(await candidates(ledger, request, filter), ROWS_PER_STATEMENT)) {
    for (const job of await readJobs(ledger, request, numbers)) {
      const last = job.attempts.at(-1);
      const pairs = [
        [state, job.state],
        [cause, last?.cause],
        [site, last?.site],
      ];
      if (pairs.every(([wanted, actual]) => wanted === undefined || wanted === actual)) yield job;
    }
  }
}

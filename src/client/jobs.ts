import { join } from 'node:path';
import { range } from '../model/collections.js';
import { InputError } from '../model/errors.js';
import { identityOf } from '../model/identity.js';
import { RequestLayout } from '../model/layout.js';
import { stateOf, type Cause, type JobState } from '../model/states.js';
import { readHistories, type JobHistory } from '../store/history.js';
import type { Ledger } from '../store/ledger.js';
import type { Request } from '../store/requests.js';
import { ROWS_PER_STATEMENT } from '../store/tables.js';

/** All but the number is `null` until the attempt has ended. */
export interface Attempt {
  readonly attempt: number;
  readonly exitCode: number | null;
  readonly cause: Cause | null;
  readonly detail: string | null;
  readonly site: string | null;
}

export interface Output {
  readonly path: string;
  readonly size: number;
  readonly storage: string;
}

export interface Job {
  readonly job: number;
  readonly name: string;
  readonly run: number;
  readonly seed: number;
  /** `null`, like the index, until the job is released. */
  readonly bulk: number | null;
  readonly index: number | null;
  readonly state: JobState;
  readonly attempts: readonly Attempt[];
  readonly outputs: readonly Output[];
}

export interface Logs {
  readonly attempt: number;
  /** The files' paths. They exist once the attempt has started. */
  readonly stdout: string;
  readonly stderr: string;
}

/** Reads a page at a time, so that memory does not grow with the request. */
export async function* listJobs({ db, home }: Ledger, request: Request): AsyncGenerator<Job> {
  const layout = new RequestLayout(home, request);
  for (let first = 0; first < request.spec.jobs; first += ROWS_PER_STATEMENT) {
    const count = Math.min(ROWS_PER_STATEMENT, request.spec.jobs - first);
    const histories = await readHistories(db, request.name, { first, count });
    for (const job of range(count, first)) yield toJob(request, layout, job, histories.get(job));
  }
}

function toJob(request: Request, layout: RequestLayout, job: number, history: JobHistory | undefined): Job {
  const { jobName: name, run, seed } = identityOf(request.spec, job);
  if (!history) {
    const state = request.killed ? 'killed' : 'waiting';
    return { job, name, run, seed, bulk: null, index: null, state, attempts: [], outputs: [] };
  }
  const { Bulk: bulk, BulkIndex: index, State: phase, Attempts: last } = history.job;
  const attempts = range(last, 1).map((attempt): Attempt => {
    const end = history.attempts.find((row) => row.Attempt === attempt);
    const { ExitCode = null, Cause = null, Detail = null, Site = null } = end ?? {};
    return { attempt, exitCode: ExitCode, cause: Cause, detail: Detail, site: Site };
  });
  const outputs = history.outputs.map((file) => ({
    path: join(layout.outputs({ job, attempt: last }), file.Path),
    size: file.Size,
    storage: 'local',
  }));
  return { job, name, run, seed, bulk, index, state: stateOf(phase), attempts, outputs };
}

export async function findLogs(
  { db, home }: Ledger,
  request: Request,
  job: number,
  wanted?: number,
): Promise<Logs> {
  if (!Number.isInteger(job) || job < 0 || job >= request.spec.jobs) {
    throw new InputError(`${request.name} has no job ${job}: its jobs are 0 to ${request.spec.jobs - 1}.`);
  }
  const last = (await readHistories(db, request.name, { first: job, count: 1 })).get(job)?.job.Attempts ?? 0;
  const attempt = wanted ?? last;
  if (last === 0)
    throw new InputError(`Job ${job} of ${request.name} has not been submitted, so it has no logs.`);
  if (!range(last, 1).includes(attempt)) {
    throw new InputError(`Job ${job} of ${request.name} has no attempt ${attempt}: its last is ${last}.`);
  }
  const layout = new RequestLayout(home, request);
  return {
    attempt,
    stdout: layout.log({ job, attempt }, 'stdout'),
    stderr: layout.log({ job, attempt }, 'stderr'),
  };
}

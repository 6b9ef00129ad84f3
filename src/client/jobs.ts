import { range } from '../model/collections.js';
import { InputError } from '../model/errors.js';
import { identityOf } from '../model/identity.js';
import { RequestLayout } from '../model/layout.js';
import type { Charge } from '../model/retry.js';
import type { ResourceChanges } from '../model/spec.js';
import type { JobInput } from '../model/splitting.js';
import { stateOf, type Cause, type JobState, type OutputFile } from '../model/states.js';
import { parametersOf } from '../model/table.js';
import { readRows } from '../sandbox/rows.js';
import { readInputs } from '../store/elements.js';
import { readHistories, type JobHistory } from '../store/history.js';
import { ownResources } from '../store/jobs.js';
import type { Ledger } from '../store/ledger.js';
import { fileOf } from '../store/output-blocks.js';
import type { Request } from '../store/requests.js';

/** All but the number is `null` until the attempt has ended. */
export interface Attempt {
  readonly attempt: number;
  readonly exitCode: number | null;
  readonly cause: Cause | null;
  readonly detail: string | null;
  readonly site: string | null;
  /** The version of the sandbox that it ran, from 1. */
  readonly sandbox: number | null;
  /** What a failure cost the job. */
  readonly charge: Charge | null;
  /** What followed a failure, in words. */
  readonly decision: string | null;
}

export interface Output extends Omit<OutputFile, 'address' | 'lumis'> {
  /** An absolute path, or the address that it was staged out to. */
  readonly path: string;
  /** `local` for a file whose storage has no name. */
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
  readonly input?: JobInput;
  /** What it asks for beyond its request's resources, after a retry or `resubmit` changed them. */
  readonly resources?: ResourceChanges;
  /** Its row of the table. */
  readonly parameters?: Readonly<Record<string, string>>;
  /** Input files that its accepted attempt did not process. */
  readonly skipped: readonly string[];
}

export interface Logs {
  readonly attempt: number;
  /** The files' paths. They exist once the attempt has started. */
  readonly stdout: string;
  readonly stderr: string;
}

export async function findJob(ledger: Ledger, request: Request, job: number): Promise<Job> {
  const exists = Number.isInteger(job) && job >= 0 && job < request.jobCount;
  const [found] = exists ? await readJobs(ledger, request, [job]) : [];
  if (found) return found;
  throw new InputError(`${request.name} has no job ${job}: it has ${request.jobCount}, counted from 0.`);
}

/** At most `ROWS_PER_STATEMENT` at a time. */
export async function readJobs(
  { db, home }: Ledger,
  request: Request,
  numbers: readonly number[],
): Promise<Job[]> {
  const layout = new RequestLayout(home, request);
  const histories = await readHistories(db, request.name, numbers);
  const inputs = request.spec.input && (await readInputs(db, request.name, numbers));
  const { columns } = request.spec;
  const rows = columns && (await readRows(layout, numbers));
  return numbers.map((job) => ({
    ...toJob(request, layout, job, histories.get(job)),
    input: inputs?.get(job),
    parameters: columns && parametersOf(columns, rows?.get(job)),
  }));
}

function toJob(request: Request, layout: RequestLayout, job: number, history: JobHistory | undefined): Job {
  const { jobName: name, run, seed } = identityOf(request.spec, job);
  if (!history) {
    const state = request.killed ? 'killed' : 'waiting';
    return { job, name, run, seed, bulk: null, index: null, state, attempts: [], outputs: [], skipped: [] };
  }
  const { Bulk: bulk, BulkIndex: index, State: phase, Attempts: last } = history.job;
  const attempts = range(last, 1).map((attempt): Attempt => {
    const end = history.attempts.find((row) => row.Attempt === attempt);
    const {
      ExitCode = null,
      Cause = null,
      Detail = null,
      Site = null,
      Sandbox = null,
      Charge = null,
      Decision = null,
    } = end ?? {};
    return {
      attempt,
      exitCode: ExitCode,
      cause: Cause,
      detail: Detail,
      site: Site,
      sandbox: Sandbox,
      charge: Charge,
      decision: Decision,
    };
  });
  const outputs = history.outputs.map(fileOf).map(({ address, lumis: _, storage = 'local', ...file }) => ({
    ...file,
    path: layout.addressOf({ job, attempt: last }, { ...file, address }),
    storage,
  }));
  const resources = history.job.Resources === null ? undefined : ownResources(history.job);
  const skipped = JSON.parse(history.attempts.at(-1)?.Skipped ?? '[]') as string[];
  return { job, name, run, seed, bulk, index, state: stateOf(phase), attempts, outputs, skipped, resources };
}

export async function findLogs(
  ledger: Ledger,
  request: Request,
  job: number,
  wanted?: number,
): Promise<Logs> {
  const last = (await findJob(ledger, request, job)).attempts.length;
  const attempt = wanted ?? last;
  if (last === 0)
    throw new InputError(`Job ${job} of ${request.name} has not been submitted, so it has no logs.`);
  if (!range(last, 1).includes(attempt)) {
    throw new InputError(`Job ${job} of ${request.name} has no attempt ${attempt}: its last is ${last}.`);
  }
  const layout = new RequestLayout(ledger.home, request);
  return {
    attempt,
    stdout: layout.log({ job, attempt }, 'stdout'),
    stderr: layout.log({ job, attempt }, 'stderr'),
  };
}

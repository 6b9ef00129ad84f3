/** Changes to jobs' rows, with all that must happen in the same transaction. */
import { sql, type SelectQueryBuilder, type UpdateObject } from 'kysely';
import { chunks, groupBy } from '../model/collections.js';
import { jobNameOf } from '../model/identity.js';
import { nextProgressAt, workflowIds, type Outcome } from '../model/messages.js';
import type { ResourceChanges } from '../model/spec.js';
import { isFinal, type FinalState } from '../model/states.js';
import { getBulk, updateBulk } from './bulks.js';
import { notifyRequest, post, toBulk, type Message } from './outbox.js';
import type { Locked } from './requests.js';
import { ROWS_PER_STATEMENT, type Database, type JobRow, type Tables } from './tables.js';
import { RESUBMISSION, setFlag } from './triggers.js';

/** Failures that come this close together cost their bulk's workflow one task, not one each. */
const FAILURES_GATHER_MS = 500;

export function jobsOf(db: Database, request: string): SelectQueryBuilder<Tables, 'js_JobSpec', JobRow> {
  return db.selectFrom('js_JobSpec').selectAll().where('Request', '=', request);
}

export async function readJobs({ trx, request }: Locked, jobs: readonly number[]): Promise<JobRow[]> {
  const rows: JobRow[] = [];
  for (const chunk of chunks(jobs, ROWS_PER_STATEMENT)) {
    const ids = chunk.map((job) => jobNameOf(request.spec, job));
    rows.push(...(await trx.selectFrom('js_JobSpec').selectAll().where('JobSpecID', 'in', ids).execute()));
  }
  return rows;
}

export async function updateJobs(
  { trx }: Locked,
  jobs: readonly Pick<JobRow, 'JobSpecID'>[],
  values: UpdateObject<Tables, 'js_JobSpec'>,
): Promise<void> {
  for (const chunk of chunks(jobs, ROWS_PER_STATEMENT)) {
    const ids = chunk.map((job) => job.JobSpecID);
    await trx.updateTable('js_JobSpec').set(values).where('JobSpecID', 'in', ids).execute();
  }
}

/** For each job that has one, the outcome its workflow should know of. */
export async function outcomesOf(db: Database, jobs: readonly JobRow[]): Promise<Map<number, Outcome>> {
  const outcomes = new Map<number, Outcome>();
  for (const job of jobs) {
    const outcome = { attempt: job.Attempts, failures: job.Retries };
    if (isFinal(job.State)) outcomes.set(job.Job, { ...outcome, state: job.State });
    if (job.State !== 'undecided') continue;
    const { Cause, ExitCode } = await db
      .selectFrom('js_JobInstance')
      .select(['Cause', 'ExitCode'])
      .where('JobSpecID', '=', job.JobSpecID)
      .where('Attempt', '=', job.Attempts)
      .executeTakeFirstOrThrow();
    outcomes.set(job.Job, {
      ...outcome,
      state: 'failed',
      cause: Cause ?? undefined,
      exitCode: ExitCode ?? undefined,
    });
  }
  return outcomes;
}

/**
 * Tells the jobs' workflows how their jobs stand. A job without one gets its outcome when its bulk starts
 * it, which the bulk is urged to do for a failed job.
 */
export async function announce(locked: Locked, jobs: readonly JobRow[]): Promise<void> {
  const request = locked.request.name;
  const listening = jobs.filter((job) => job.HasWorkflow);
  const toJobs = [...(await outcomesOf(locked.trx, listening))].map(([job, outcome]): Message => ({
    workflowId: workflowIds.job({ request, job }),
    signal: 'attemptEnded',
    args: [outcome],
    job,
  }));
  const unattended = jobs.filter((job) => !job.HasWorkflow && job.State === 'undecided');
  const toBulks = [...new Set(unattended.map((job) => job.Bulk))].map((bulk): Message => ({
    ...toBulk(locked, bulk),
    signal: 'jobsFailed',
    args: [],
    dueAt: Math.ceil(Date.now() / FAILURES_GATHER_MS) * FAILURES_GATHER_MS,
  }));
  await post(locked, [...toJobs, ...toBulks]);
}

export const PROGRESS_STEP_MS = 10_000;
const COUNT_COLUMNS = { succeeded: 'SucceededCount', failed: 'FailedCount', killed: 'KilledCount' } as const;

/** Makes jobs final and sets their flags. A bulk whose trigger fires is told that it has settled. */
export async function finishJobs(
  locked: Locked,
  jobs: readonly JobRow[],
  state: FinalState,
): Promise<JobRow[]> {
  if (jobs.length === 0) return [];
  const { trx, request } = locked;
  await updateJobs(locked, jobs, { State: state, DueAt: null, SubmissionKey: null, Slot: null });
  await trx
    .updateTable('bf_Request')
    .set(COUNT_COLUMNS[state], sql<number>`${sql.ref(COUNT_COLUMNS[state])} + ${jobs.length}`)
    .where('Request', '=', request.name)
    .execute();
  const done = sql<number>`(select SucceededCount + FailedCount + KilledCount from bf_Request where Request = ${request.name})`;
  await trx
    .replaceInto('bf_Progress')
    .values({ Request: request.name, At: Date.now() - (Date.now() % PROGRESS_STEP_MS), Done: done })
    .execute();
  for (const [bulk, members] of groupBy(jobs, (job) => job.Bulk)) {
    await addProgress(locked, bulk, { done: members.length });
    if (
      await setFlag(
        trx,
        members.map((job) => job.JobSpecID),
        RESUBMISSION,
      )
    ) {
      await updateBulk(locked, bulk, { State: 'settled', ChargedSite: null });
      await post(locked, [{ ...toBulk(locked, bulk), signal: 'bulkSettled', args: [] }]);
    }
  }
  await notifyRequest(locked);
  return jobs.map((job) => ({ ...job, State: state }));
}

export async function addProgress(
  locked: Locked,
  bulk: number,
  added: { readonly done?: number; readonly resubmitted?: number },
): Promise<void> {
  const id = { request: locked.request.name, bulk };
  const before = await getBulk(locked.trx, id);
  const done = before.done + (added.done ?? 0);
  const resubmitted = before.resubmitted + (added.resubmitted ?? 0);
  await updateBulk(locked, bulk, { DoneCount: done, ResubmittedCount: resubmitted });
  if (done === before.size) return;
  await post(locked, [
    {
      ...toBulk(locked, bulk),
      signal: 'bulkProgress',
      args: [{ size: before.size, done, resubmitted }],
      dueAt: nextProgressAt(before.createdAt, Date.now()),
    },
  ]);
}

/** What a job asks for beyond its request's resources. */
export function ownResources({ Resources }: Pick<JobRow, 'Resources'>): ResourceChanges {
  return JSON.parse(Resources ?? '{}') as ResourceChanges;
}

export function resourcesColumn(own: ResourceChanges): string | null {
  return Object.keys(own).length > 0 ? JSON.stringify(own) : null;
}

/** Sums for status, reports and metrics. The database does the adding, so no answer grows with the request. */
import { sql } from 'kysely';
import { RESOLUTIONS, type RunTimeCount } from '../model/histogram.js';
import type { ProgressPoint } from '../model/pace.js';
import type { SiteRoute } from '../model/site-map.js';
import { LIVE_PHASES, type JobPhase } from '../model/states.js';
import { PROGRESS_STEP_MS } from './jobs.js';
import type { Database } from './tables.js';

/** A row holds the count at the end of its step. */
function toPoint({ At, Done }: { At: number; Done: number }): ProgressPoint {
  return { at: At + PROGRESS_STEP_MS, done: Done };
}

/** Oldest first. */
export async function latestProgress(db: Database, request: string, limit: number): Promise<ProgressPoint[]> {
  const rows = db.selectFrom('bf_Progress').select(['At', 'Done']).where('Request', '=', request);
  return (await rows.orderBy('At', 'desc').limit(limit).execute()).map(toPoint).toReversed();
}

/** The last point of every `stepMs`, oldest first. */
export async function sampleProgress(
  db: Database,
  request: string,
  stepMs: number,
): Promise<ProgressPoint[]> {
  const rows = db.selectFrom('bf_Progress').where('Request', '=', request);
  const lasts = rows
    .select(({ fn }) => fn.max('At').as('At'))
    .groupBy(sql`${sql.ref('At')} - ${sql.ref('At')} % ${sql.lit(stepMs)}`);
  return (await rows.select(['At', 'Done']).where('At', 'in', lasts).orderBy('At').execute()).map(toPoint);
}

export interface LiveCount {
  /** Where the jobs were sent. Empty if they may run anywhere. */
  readonly sites: readonly string[];
  readonly phase: JobPhase;
  readonly jobs: number;
}

export async function countLiveJobs(db: Database, request: string): Promise<LiveCount[]> {
  const rows = await db
    .selectFrom('js_JobSpec as job')
    .leftJoin('bf_Submission as sent', 'sent.SubmissionKey', 'job.SubmissionKey')
    .select(({ fn }) => ['sent.Routes', 'job.State', fn.countAll<number>().as('jobs')])
    .where('job.Request', '=', request)
    .where('job.State', 'in', LIVE_PHASES)
    .groupBy(['job.State', 'sent.Routes'])
    .execute();
  return rows.map(({ Routes, State, jobs }) => ({
    sites: (JSON.parse(Routes ?? '[]') as SiteRoute[]).map(({ name }) => name),
    phase: State,
    jobs,
  }));
}

/** Attempts that ran and were not killed, by their rounded run time, ascending. This reads every attempt. */
export async function countRunTimes(
  db: Database,
  request: string,
): Promise<(RunTimeCount & { readonly totalMs: number })[]> {
  const ms = sql<number>`(attempt.EndedAt - attempt.StartedAt)`;
  const steps = RESOLUTIONS.map(
    ({ fromMs, stepMs }) => sql`when ${ms} >= ${sql.lit(fromMs)} then ${sql.lit(stepMs)}`,
  );
  const rows = await db
    .selectFrom('js_JobSpec as job')
    .innerJoin('js_JobInstance as attempt', 'attempt.JobSpecID', 'job.JobSpecID')
    // MySQL gives a sum as text.
    .select([
      sql<number>`${ms} - ${ms} % case ${sql.join(steps, sql` `)} end`.as('ms'),
      sql<number | string>`sum(attempt.State = 'succeeded')`.as('succeeded'),
      sql<number | string>`sum(attempt.State = 'failed')`.as('failed'),
      sql<number | string>`sum(${ms})`.as('totalMs'),
    ])
    .where('job.Request', '=', request)
    .where('attempt.State', '!=', 'killed')
    .where(ms, '>=', 0)
    .groupBy('ms')
    .orderBy('ms')
    .execute();
  return rows.map((row) => ({
    ms: row.ms,
    succeeded: Number(row.succeeded),
    failed: Number(row.failed),
    totalMs: Number(row.totalMs),
  }));
}

/** For each request, the signals that are due and not yet delivered. */
export async function countBacklog(db: Database): Promise<Map<string, number>> {
  const rows = await db
    .selectFrom('bf_Outbox')
    .select(({ fn }) => ['Request', fn.countAll<number>().as('signals')])
    .where('DueAt', '<=', Date.now())
    .groupBy('Request')
    .execute();
  return new Map(rows.map((row) => [row.Request, row.signals]));
}

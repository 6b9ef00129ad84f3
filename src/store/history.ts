/** Reads what happened to jobs. */
import { groupBy } from '../model/collections.js';
import type { Cause, JobPhase } from '../model/states.js';
import { jobsOf } from './jobs.js';
import type { AttemptRow, Database, JobRow, OutputRow } from './tables.js';

export interface JobHistory {
  readonly job: JobRow;
  readonly attempts: readonly AttemptRow[];
  readonly outputs: readonly OutputRow[];
}

/** Ascending. Cause and site are those of a job's last attempt. */
export async function findJobNumbers(
  db: Database,
  request: string,
  { phase, cause, site }: { readonly phase?: JobPhase; readonly cause?: Cause; readonly site?: string },
): Promise<number[]> {
  let jobs = db.selectFrom('js_JobSpec as job').select('job.Job').where('job.Request', '=', request);
  if (phase !== undefined) jobs = jobs.where('job.State', '=', phase);
  // Only these can have a last attempt that did not succeed.
  else if (cause !== undefined)
    jobs = jobs.where('job.State', 'in', ['failed', 'killed', 'undecided', 'due', 'submitting']);
  if ((cause ?? site) !== undefined) {
    jobs = jobs.where((sql) => {
      let last = sql
        .selectFrom('js_JobInstance as last')
        .select('last.Attempt')
        .whereRef('last.JobSpecID', '=', 'job.JobSpecID')
        .whereRef('last.Attempt', '=', 'job.Attempts');
      if (cause !== undefined) last = last.where('last.Cause', '=', cause);
      return sql.exists(site === undefined ? last : last.where('last.Site', '=', site));
    });
  }
  return (await jobs.execute()).map((row) => row.Job).toSorted((a, b) => a - b);
}

/** Of the given jobs, at most `ROWS_PER_STATEMENT`, those that are registered. */
export async function readHistories(
  db: Database,
  request: string,
  numbers: readonly number[],
): Promise<Map<number, JobHistory>> {
  const jobs = await jobsOf(db, request).where('Job', 'in', numbers).execute();
  if (jobs.length === 0) return new Map();
  const ids = jobs.map((job) => job.JobSpecID);
  const attempts = groupBy(
    await db
      .selectFrom('js_JobInstance')
      .selectAll()
      .where('JobSpecID', 'in', ids)
      .orderBy('Attempt')
      .execute(),
    (row) => row.JobSpecID,
  );
  const outputs = groupBy(
    await db.selectFrom('bf_Output').selectAll().where('JobSpecID', 'in', ids).orderBy('Position').execute(),
    (row) => row.JobSpecID,
  );
  return new Map(
    jobs.map((job) => [
      job.Job,
      { job, attempts: attempts.get(job.JobSpecID) ?? [], outputs: outputs.get(job.JobSpecID) ?? [] },
    ]),
  );
}

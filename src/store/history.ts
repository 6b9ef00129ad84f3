/** Reads what happened to jobs. */
import { groupBy } from '../model/collections.js';
import { jobsOf } from './jobs.js';
import type { AttemptRow, Database, JobRow, OutputRow } from './tables.js';

export interface JobHistory {
  readonly job: JobRow;
  readonly attempts: readonly AttemptRow[];
  readonly outputs: readonly OutputRow[];
}

/** The registered jobs among `count` jobs from `first`, by job number. */
export async function readHistories(
  db: Database,
  request: string,
  { first, count }: { readonly first: number; readonly count: number },
): Promise<Map<number, JobHistory>> {
  const jobs = await jobsOf(db, request)
    .where('Job', '>=', first)
    .where('Job', '<', first + count)
    .execute();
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

/** Which jobs have a workflow of their own. */
import { isDeepStrictEqual } from 'node:util';
import type { BulkId, Outcome } from '../model/messages.js';
import { announce, jobsOf, outcomesOf, readJobs, updateJobs } from './jobs.js';
import type { Locked } from './requests.js';

export interface Child {
  readonly job: number;
  readonly index: number;
  /** Where the job ended before its workflow began. Handing it over at the start saves a signal. */
  readonly outcome?: Outcome;
}

/** The next jobs of a bulk that need a workflow, failed ones first. */
export async function childrenToStart({ trx, request }: Locked, id: BulkId, limit: number): Promise<Child[]> {
  const unattended = jobsOf(trx, id.request).where('Bulk', '=', id.bulk).where('HasWorkflow', '=', 0);
  const jobs = await unattended.where('State', '=', 'undecided').orderBy('Job').limit(limit).execute();
  if (request.spec.jobWorkflows === 'all' && jobs.length < limit) {
    const others = unattended.where('State', '!=', 'undecided').orderBy('BulkIndex');
    jobs.push(...(await others.limit(limit - jobs.length).execute()));
  }
  const outcomes = await outcomesOf(trx, jobs);
  return jobs.map((job) => ({ job: job.Job, index: job.BulkIndex, outcome: outcomes.get(job.Job) }));
}

/** From now on these jobs' outcomes go to their workflows, beginning with any that came meanwhile. */
export async function markChildrenStarted(locked: Locked, children: readonly Child[]): Promise<void> {
  const told = new Map(children.map((child) => [child.job, child.outcome]));
  const jobs = await readJobs(locked, [...told.keys()]);
  await updateJobs(locked, jobs, { HasWorkflow: 1 });
  const outcomes = await outcomesOf(locked.trx, jobs);
  const gist = (outcome?: Outcome): unknown => [outcome?.attempt, outcome?.state];
  const behind = jobs.filter(
    (job) => !isDeepStrictEqual(gist(told.get(job.Job)), gist(outcomes.get(job.Job))),
  );
  await announce(
    locked,
    behind.map((job) => ({ ...job, HasWorkflow: 1 })),
  );
}

/** These jobs' workflows are gone. Those that await a decision get a new one from their bulk. */
export async function markChildrenLost(locked: Locked, jobs: readonly number[]): Promise<void> {
  const undecided = (await readJobs(locked, jobs)).filter((job) => job.State === 'undecided');
  await updateJobs(locked, undecided, { HasWorkflow: 0 });
  await announce(
    locked,
    undecided.map((job) => ({ ...job, HasWorkflow: 0 })),
  );
}

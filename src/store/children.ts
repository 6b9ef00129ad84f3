/** Which jobs have a workflow of their own. */
import { isDeepStrictEqual } from 'node:util';
import type { BulkId, Outcome } from '../model/messages.js';
import { getBulk, updateBulk } from './bulks.js';
import { announce, jobsOf, outcomesOf, readJobs, updateJobs } from './jobs.js';
import { post, toBulk } from './outbox.js';
import type { Locked } from './requests.js';
import type { Database } from './tables.js';

export interface Child {
  readonly job: number;
  readonly index: number;
  /** Where the job ended before its workflow began. Handing it over at the start saves a signal. */
  readonly outcome?: Outcome;
}

/**
 * Bulks take turns at starting workflows, which is slower than running short jobs. Failed jobs then find
 * Temporal's queue short, and most other jobs have ended by their turn, and need no signal.
 */
const BULKS_AT_A_TIME = 2;

export interface NextChildren {
  readonly toStart: readonly Child[];
  /** More follow once the bulk is told that its turn has come. */
  readonly inLine: boolean;
}

/** The next jobs of a bulk that need a workflow. Failed ones come first, and never wait in line. */
export async function nextChildren(locked: Locked, id: BulkId, limit: number): Promise<NextChildren> {
  const { trx, request } = locked;
  const unattended = jobsOf(trx, id.request).where('Bulk', '=', id.bulk).where('HasWorkflow', '=', 0);
  const jobs = await unattended.where('State', '=', 'undecided').orderBy('Job').limit(limit).execute();
  let inLine = false;
  if (request.spec.jobWorkflows === 'all') {
    const others = await unattended
      .where('State', '!=', 'undecided')
      .orderBy('BulkIndex')
      .limit(limit + 1)
      .execute();
    inLine = others.length > limit;
    if (await takeTurn(locked, id, inLine, limit)) jobs.push(...others.slice(0, limit - jobs.length));
  }
  const outcomes = await outcomesOf(trx, jobs);
  const toStart = jobs.map((job) => ({ job: job.Job, index: job.BulkIndex, outcome: outcomes.get(job.Job) }));
  return { toStart, inLine };
}

export async function frontOfLine(db: Database, request: string): Promise<number[]> {
  const line = db.selectFrom('bf_Bulk').select('Bulk').where('Request', '=', request).where('InLine', '=', 1);
  return (await line.orderBy('Bulk').limit(BULKS_AT_A_TIME).execute()).map((row) => row.Bulk);
}

/** Joins or leaves the line, and says whether the bulk may go ahead. The line stands while bulks are being submitted. */
async function takeTurn(locked: Locked, id: BulkId, inLine: boolean, limit: number): Promise<boolean> {
  const { trx } = locked;
  const before = await getBulk(trx, id);
  const hasMoved = before.inLine !== inLine || before.size <= limit;
  await updateBulk(locked, id.bulk, { InLine: inLine ? 1 : 0 });
  const unsent = trx
    .selectFrom('bf_Bulk')
    .select('Bulk')
    .where('Request', '=', id.request)
    .where('State', 'in', ['claimed', 'registered']);
  const front = (await unsent.limit(1).executeTakeFirst()) ? [] : await frontOfLine(trx, id.request);
  // A bulk that was just submitted, or has left the line, may have been the last thing in their way.
  const toWake = hasMoved ? front.filter((bulk) => bulk !== id.bulk) : [];
  await post(
    locked,
    toWake.map((bulk) => ({ ...toBulk(locked, bulk), signal: 'turnCame', args: [] })),
  );
  return !inLine || front.includes(id.bulk);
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

import { groupBy } from '../model/collections.js';
import { UNFINISHED_PHASES } from '../model/states.js';
import { announce, finishJobs, jobsOf, updateJobs } from './jobs.js';
import { notifyRequest } from './outbox.js';
import { updateRequest, withRequest, type Locked } from './requests.js';
import { abandon } from './submissions.js';
import type { Database } from './tables.js';

/** All of a request's jobs, unless narrowed. */
export interface Selection {
  readonly bulk?: number;
  readonly job?: number;
}

/**
 * Jobs that no scheduler holds end here. The others are marked, and end once the tracker has cancelled
 * them. Either way their flags are set, so cleanup follows by the usual path.
 */
export async function killJobs(locked: Locked, { bulk, job }: Selection): Promise<void> {
  let query = jobsOf(locked.trx, locked.request.name).where('State', 'in', UNFINISHED_PHASES);
  if (bulk !== undefined) query = query.where('Bulk', '=', bulk);
  if (job !== undefined) query = query.where('Job', '=', job);
  const jobs = await query.execute();

  const planned = jobs.filter((row) => row.State === 'submitting');
  for (const [key, [member]] of groupBy(planned, (row) => row.SubmissionKey)) {
    if (key && member) await abandon(locked, member.Bulk, key);
  }
  const byHolder = groupBy(jobs, (row) => row.State === 'queued' || row.State === 'running');
  await updateJobs(locked, byHolder.get(true) ?? [], { KillRequested: 1 });
  await announce(locked, await finishJobs(locked, byHolder.get(false) ?? [], 'killed'));
}

export function killRequest(db: Database, name: string): Promise<void> {
  return withRequest(db, name, async (locked) => {
    if (locked.request.endedAt !== undefined) return;
    await updateRequest(locked, { Killed: 1 });
    await killJobs(locked, {});
    await notifyRequest(locked);
  });
}

import { workflowIds, type BulkId } from '../model/messages.js';
import { armCleanup, getBulk, updateBulk } from './bulks.js';
import { jobsOf, readJobs, updateJobs } from './jobs.js';
import { post } from './outbox.js';
import { updateRequest, withRequest } from './requests.js';
import type { Database } from './tables.js';
import { resetFlag, RESUBMISSION, setFlag } from './triggers.js';

/**
 * Gives failed or killed jobs of one bulk a new set of attempts, and says how many. A bulk that was cleaned up
 * opens as a new generation, which builds its tarball again. One whose cleanup is under way gives nothing: ask again.
 */
export function resubmitJobs(
  db: Database,
  id: BulkId,
  numbers: readonly number[],
): Promise<number | undefined> {
  return withRequest(db, id.request, async (locked) => {
    const { trx, request } = locked;
    const bulk = await getBulk(trx, id);
    if (bulk.state === 'settled' || bulk.state === 'cleaning') return undefined;
    const jobs = (await readJobs(locked, numbers)).filter(
      ({ State }) => State === 'failed' || State === 'killed',
    );
    if (jobs.length === 0) return 0;

    const reopens = bulk.state === 'cleaned';
    if (reopens) {
      const members = (
        await jobsOf(trx, id.request).where('Bulk', '=', id.bulk).orderBy('BulkIndex').execute()
      ).map((job) => job.JobSpecID);
      await armCleanup(trx, members);
      await setFlag(trx, members, RESUBMISSION);
    }
    await resetFlag(
      trx,
      jobs.map((job) => job.JobSpecID),
      RESUBMISSION,
    );
    await updateJobs(locked, jobs, { State: 'due', DueAt: 0, Retries: 0, KillRequested: 0, HasWorkflow: 0 });
    await updateBulk(locked, id.bulk, {
      DoneCount: bulk.done - jobs.length,
      ResubmittedCount: bulk.resubmitted + jobs.length,
      ...(reopens && { State: 'registered', Generation: bulk.generation + 1 }),
    });

    const failed = jobs.filter(({ State }) => State === 'failed').length;
    await updateRequest(locked, {
      State: request.state === 'paused' ? 'paused' : 'running',
      EndedAt: null,
      FailedCount: request.finished.failed - failed,
      KilledCount: request.finished.killed - (jobs.length - failed),
      OpenBulks: request.openBulks + Number(reopens),
      Published: request.spec.publication ? 0 : 1,
    });
    await post(locked, [{ workflowId: workflowIds.bulk(id), signal: 'turnCame', args: [] }]);
    return jobs.length;
  });
}

/** Later generations have no parent to start them. These are the ones that have not been submitted yet. */
export async function reopenedBulks(db: Database, request: string): Promise<BulkId[]> {
  const bulks = db
    .selectFrom('bf_Bulk')
    .select('Bulk')
    .where('Request', '=', request)
    .where('State', '=', 'registered');
  return (await bulks.where('Generation', '>', 0).execute()).map(({ Bulk }) => ({ request, bulk: Bulk }));
}

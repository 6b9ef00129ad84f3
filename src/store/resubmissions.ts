import { groupBy } from '../model/collections.js';
import type { BulkId } from '../model/messages.js';
import type { ResourceChanges } from '../model/spec.js';
import { armCleanup, getBulk, updateBulk } from './bulks.js';
import { jobsOf, ownResources, readJobs, resourcesColumn, updateJobs } from './jobs.js';
import { post, toBulk } from './outbox.js';
import { FRESH_START, NO_HOLD, updateRequest, withRequest, type Locked, type Request } from './requests.js';
import type { Database, JobRow, RequestRow } from './tables.js';
import { resetFlag, RESUBMISSION, setFlag } from './triggers.js';

/**
 * Gives failed or killed jobs of one bulk a new set of attempts, and says how many. A bulk that was cleaned up
 * opens as a new generation, which builds its tarball again. One whose cleanup is under way gives nothing: ask again.
 */
export function resubmitJobs(
  db: Database,
  id: BulkId,
  numbers: readonly number[],
  terms: ResourceChanges | 'refunded' = {},
): Promise<number | undefined> {
  return withRequest(db, id.request, async (locked) => {
    const { trx, request } = locked;
    const bulk = await getBulk(trx, id);
    if (bulk.state === 'settled' || bulk.state === 'cleaning') return undefined;
    const jobs = (await readJobs(locked, numbers)).filter(({ State, DueAt }) =>
      terms === 'refunded' ? State === 'failed' && DueAt !== null : State === 'failed' || State === 'killed',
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
    await updateJobs(locked, jobs, { State: 'due', DueAt: 0, KillRequested: 0, HasWorkflow: 0 });
    if (terms !== 'refunded') await startAfresh(locked, jobs, terms);
    await updateBulk(locked, id.bulk, {
      DoneCount: bulk.done - jobs.length,
      ResubmittedCount: bulk.resubmitted + jobs.length,
      ...(reopens && { State: 'submitted', Generation: bulk.generation + 1 }),
    });

    const failed = jobs.filter(({ State }) => State === 'failed').length;
    await updateRequest(locked, {
      ...reopened(request, terms !== 'refunded'),
      FailedCount: request.finished.failed - failed,
      KilledCount: request.finished.killed - (jobs.length - failed),
      OpenBulks: request.openBulks + Number(reopens),
    });
    // Delivery starts the workflow of a bulk that has none.
    await post(locked, [{ ...toBulk(locked, id.bulk), signal: 'turnCame', args: [] }]);
    return jobs.length;
  });
}

async function startAfresh(locked: Locked, jobs: readonly JobRow[], changes: ResourceChanges): Promise<void> {
  for (const [Resources, alike] of groupBy(jobs, (job) => job.Resources)) {
    await updateJobs(locked, alike, {
      Retries: 0,
      Interruptions: 0,
      Resources: resourcesColumn({ ...ownResources({ Resources }), ...changes }),
    });
  }
}

/** The changes to a request that has work again. A repair also ends a pause that failures caused. */
export function reopened(request: Request, isRepair: boolean): Partial<RequestRow> {
  const staysPaused = request.state === 'paused' && !(isRepair && request.pausedItself);
  return {
    ...(!staysPaused && { ...NO_HOLD, State: 'running', ...(isRepair && FRESH_START) }),
    EndedAt: null,
    Published: request.spec.publication ? 0 : 1,
  };
}

/** Acts on changes that come from outside a request: a site's state, its room, a block's new location. */
import { groupBy } from '../../model/collections.js';
import { admit, loadOf } from '../../model/matching.js';
import type { Failure } from '../../model/states.js';
import { liveAttempts } from '../../store/attempts.js';
import { sitesIn } from '../../store/elements.js';
import { wakeRequest } from '../../store/outbox.js';
import { isReadyToRelease, placeBulk, strandedBulks } from '../../store/placement.js';
import { refundedJobs } from '../../store/refunds.js';
import { withRequest } from '../../store/requests.js';
import { resubmitJobs } from '../../store/resubmissions.js';
import { siteBookFor } from '../../store/sites.js';
import type { Desk } from '../services.js';
import { liveSlots } from '../slots.js';
import { cancelSlots } from './account.js';

const ABORTED: Failure = { cause: 'cancelled', detail: 'its site was set to aborted' };

export async function followSites(desk: Desk): Promise<boolean> {
  const { ledger, request } = desk;
  const { db } = ledger;
  if (!request.spec.sites) return false;
  await reopenRefunded(desk);
  const book = await siteBookFor(db, request.name);

  if (await isReadyToRelease(db, request)) await withRequest(db, request.name, wakeRequest);
  for (const { Bulk, Sites, Size, DoneCount } of await strandedBulks(db, request.name)) {
    const canGo = admit(sitesIn(Sites) ?? [], book, { jobs: Size - DoneCount }).sites.length > 0;
    if (canGo) await withRequest(db, request.name, (locked) => placeBulk(locked, Bulk));
  }

  if (![...book.values()].some(({ state }) => state === 'aborted')) return false;
  const slots = await liveSlots(desk, await liveAttempts(db, request.name));
  const doomed = slots.filter(({ submission }) =>
    submission.sites?.every(({ name }) => loadOf(book, name).state === 'aborted'),
  );
  return cancelSlots(desk, doomed, ABORTED);
}

/** A bulk that is being cleaned up declines, and is asked again next time. */
export async function reopenRefunded({ ledger, request }: Pick<Desk, 'ledger' | 'request'>): Promise<void> {
  const refunded = request.spec.sites && !request.killed ? await refundedJobs(ledger.db, request.name) : [];
  for (const [bulk, jobs] of groupBy(refunded, (job) => job.Bulk)) {
    await resubmitJobs(
      ledger.db,
      { request: request.name, bulk },
      jobs.map((job) => job.Job),
      'refunded',
    );
  }
}

import pMap from 'p-map';
import { chunks } from '../../model/collections.js';
import { clearMarker } from '../../sandbox/results.js';
import { recordNews } from '../../store/attempts.js';
import { remove } from '../../system/files.js';
import type { Desk } from '../services.js';
import type { LiveSlot } from '../slots.js';
import { accept } from './accept.js';
import { conclude, type Conclusion, type Verdict } from './conclude.js';

/** A fetch may be a command that talks to a server. */
const SLOT_CONCURRENCY = 4;

/** Results reach the ledger in steps, so that a long backlog shows progress and a crash loses little. */
const SLOTS_PER_TRANSACTION = 200;

export interface Judged extends LiveSlot {
  readonly verdict: Verdict;
}

/** Records the ends of slots. One whose files cannot be had now stays as it is, and its error is thrown last. */
export async function accountFor(desk: Desk, slots: readonly Judged[]): Promise<void> {
  const errors: unknown[] = [];
  const tryToConclude = (slot: Judged): Promise<Conclusion> =>
    conclude(desk, slot, slot.verdict).catch((error: unknown) => {
      errors.push(error);
      return { ended: [], unstarted: [] };
    });

  for (const some of chunks(slots, SLOTS_PER_TRANSACTION)) {
    const conclusions = await pMap(some, tryToConclude, { concurrency: SLOT_CONCURRENCY });
    const ended = await accept(
      desk,
      conclusions.flatMap((conclusion) => conclusion.ended),
    );
    const unstarted = conclusions.flatMap((conclusion) => conclusion.unstarted);
    await recordNews(desk.ledger.db, desk.request.name, { started: [], ended, unstarted });
    await Promise.all(conclusions.flatMap(({ archive }) => (archive ? [remove(archive)] : [])));
    if (!desk.scheduler.fetch)
      await Promise.all(ended.map((end) => clearMarker(desk.layout, { ...end, event: 'ended' })));
  }
  if (errors.length > 0) throw errors[0];
}

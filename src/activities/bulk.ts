import { messageOf } from '../model/errors.js';
import { RequestLayout } from '../model/layout.js';
import type { BulkId, BulkProgress } from '../model/messages.js';
import type { RetryPolicy } from '../model/retry.js';
import { beginCleanup, finishCleanup, getBulk, isSettled, registerJobs, updateBulk } from '../store/bulks.js';
import { markChildrenStarted, nextChildren, type Child } from '../store/children.js';
import { holdRequest } from '../store/holds.js';
import { killDoomed, killJobs } from '../store/kills.js';
import { getRequest, withRequest } from '../store/requests.js';
import { findSubmissions, UNSETTLED } from '../store/submissions.js';
import { remove } from '../system/files.js';
import { pause } from '../system/loop.js';
import { withHeartbeat } from './heartbeat.js';
import { deskFor, type Desk, type Services } from './services.js';
import { describeSubmission, recordedSubmissions } from './slots.js';
import { ensureTarball, submitDue } from './submission.js';

export type { Child };

const LINGER_LIMIT_MS = 1000;

/** The numbers that a bulk hands to its jobs' workflows. */
export interface BulkTerms {
  readonly firstRun: number;
  readonly policy: RetryPolicy;
}

export interface BulkReview extends BulkProgress {
  readonly settled: boolean;
  readonly toStart: readonly Child[];
}

export interface BulkActivities {
  registerJobs(bulk: BulkId): Promise<BulkTerms>;
  buildTarball(bulk: BulkId): Promise<void>;
  submitBulk(bulk: BulkId): Promise<void>;
  /** Takes note of the children just started, and names up to `limit` more. */
  reviewBulk(bulk: BulkId, started: readonly Child[], limit: number): Promise<BulkReview>;
  /** Keeps the current workflow task open, so that the events arriving meanwhile share the next one. */
  linger(durationMs: number): Promise<void>;
  killBulk(bulk: BulkId): Promise<void>;
  cleanUp(bulk: BulkId): Promise<void>;
}

export function bulkActivities(services: Services): BulkActivities {
  const { db } = services.ledger;
  const deskOf = async ({ request }: BulkId): Promise<Desk> =>
    deskFor(services, await getRequest(db, request));
  return {
    registerJobs: (id) =>
      withRequest(db, id.request, async (locked) => {
        const { request } = locked;
        const bulk = await getBulk(locked.trx, id);
        if (bulk.state === 'claimed') {
          await registerJobs(locked, bulk, new RequestLayout(services.ledger.home, request).cache(id.bulk));
          await killDoomed(locked, id.bulk);
        }
        const { firstRun, maxAttempts, retryDelayMs, finalExitCodes } = request.spec;
        return { firstRun, policy: { maxAttempts, retryDelayMs, finalExitCodes } };
      }),

    async buildTarball(id) {
      const { state, generation } = await getBulk(db, id);
      if (state !== 'registered') return;
      const desk = await deskOf(id);
      const terms = { bulk: id.bulk, generation, sandboxVersion: desk.request.spec.sandboxVersion };
      // Submission tries again, and it is there that a kill can end the wait.
      await ensureTarball(desk, terms).catch((error: unknown) =>
        holdRequest(db, id.request, messageOf(error)),
      );
    },

    submitBulk: (id) =>
      withHeartbeat(async () => {
        if ((await getBulk(db, id)).state !== 'registered') return;
        await submitDue(await deskOf(id), id.bulk);
        await withRequest(db, id.request, async (locked) => {
          const { state } = await getBulk(locked.trx, id);
          if (state === 'registered') await updateBulk(locked, id.bulk, { State: 'submitted' });
        });
      }),

    reviewBulk: (id, started, limit) =>
      withRequest(db, id.request, async (locked) => {
        await markChildrenStarted(locked, started);
        const bulk = await getBulk(locked.trx, id);
        const { size, done, resubmitted } = bulk;
        const { toStart, inLine } = await nextChildren(locked, id, limit);
        return { size, done, resubmitted, toStart, settled: isSettled(bulk) && !inLine };
      }),

    linger: (durationMs) => pause(Math.min(durationMs, LINGER_LIMIT_MS)),

    killBulk: (id) => withRequest(db, id.request, (locked) => killJobs(locked, { bulk: id.bulk })),

    cleanUp: (id) =>
      withHeartbeat(async () => {
        const desk = await deskOf(id);
        const { state, generation } = await getBulk(db, id);
        // A repeat may find that resubmit has opened the bulk again.
        if (state !== 'settled' && state !== 'cleaning') return;
        await beginCleanup(db, id);
        const own = { bulk: id.bulk, generation };
        // A command that timed out may have been carried out after its submission was first discarded.
        const unstarted = await findSubmissions(db, id.request, {
          ...own,
          states: [...UNSETTLED, 'discarded'],
        });
        const strays = unstarted.map((submission) => describeSubmission(desk, submission));
        if (strays.length > 0) await desk.scheduler.discard(strays);
        await desk.scheduler.release?.(await recordedSubmissions(desk, own));
        await remove(desk.layout.ofGeneration(generation).cache(id.bulk));
        await finishCleanup(db, id, generation);
      }),
  };
}

import type { BulkId } from '../model/messages.js';
import { bulkSizeProblem } from '../model/release.js';
import { isFinal, type FinalState, type RequestState } from '../model/states.js';
import { bulksInState, claimBulk } from '../store/bulks.js';
import { killRequest } from '../store/kills.js';
import { isReadyToRelease } from '../store/placement.js';
import { closeRequest, getRequest, isComplete, updateRequest, withRequest } from '../store/requests.js';
import type { Services } from './services.js';
import { startCompanions, summonTracker } from './starts.js';
import { reopenRefunded } from './tracking/sites.js';

/** As much of the ledger as a request's workflow needs. */
export interface RequestView {
  readonly state: RequestState;
  readonly bulkSize: number;
  readonly nextBulk: number;
  readonly hasRoom: boolean;
  readonly isPlanning: boolean;
  readonly jobs: number;
  readonly released: number;
  readonly finished: Readonly<Record<FinalState, number>>;
}

export interface ClaimedBulk {
  readonly firstJob: number;
  readonly lastJob: number;
  readonly size: number;
}

export interface RequestActivities {
  /** Starts the request's tracker, work queue and registration. Gives the first bulk that may lack its workflow. */
  openRequest(request: string): Promise<number>;
  /** Ends the request first, if nothing of it is left. */
  reviewRequest(request: string): Promise<RequestView>;
  /** Gives the reason if the size is ignored. `null` stands for what was not even a number. */
  setBulkSize(request: string, size: number | null): Promise<string | undefined>;
  claimBulk(bulk: BulkId, size: number): Promise<ClaimedBulk | undefined>;
  killRequest(request: string): Promise<void>;
}

export function requestActivities(services: Services): RequestActivities {
  const { db, storeId } = services.ledger;
  return {
    async openRequest(name) {
      const request = await getRequest(db, name);
      await summonTracker(services.temporal, storeId, request.spec.scheduler);
      await startCompanions(services.temporal, storeId, request);
      return (await bulksInState(db, name, 'claimed'))[0] ?? request.nextBulk;
    },

    async reviewRequest(name) {
      let request = await getRequest(db, name);
      if (isComplete(request) && !isFinal(request.state)) {
        await reopenRefunded({ ...services, request });
        await closeRequest(db, name);
        request = await getRequest(db, name);
      }
      const { state, bulkSize, nextBulk, finished, releasedJobs: released } = request;
      return {
        state,
        bulkSize,
        nextBulk,
        finished,
        released,
        hasRoom: await isReadyToRelease(db, request),
        isPlanning: !request.planned && !request.killed,
        jobs: request.jobCount,
      };
    },

    setBulkSize: (name, size) =>
      withRequest(db, name, async (locked) => {
        const problem = bulkSizeProblem(size, await services.schedulers.load(locked.request.spec));
        const notice = problem && `Ignored setBulkSize${size === null ? '' : ` ${size}`}: ${problem}.`;
        await updateRequest(locked, notice ? { Notice: notice } : { Notice: null, BulkSize: Number(size) });
        return notice;
      }),

    async claimBulk(id, size) {
      const bulk = await claimBulk(db, id, size);
      return bulk && { firstJob: bulk.jobs[0] ?? 0, lastJob: bulk.jobs.at(-1) ?? 0, size: bulk.size };
    },

    killRequest: (name) => killRequest(db, name),
  };
}

import { durationSetting } from '../formats/spec-fields.js';
import { loadListing } from '../locations/listing.js';
import { Planner } from '../locations/planner.js';
import { InputError, messageOf } from '../model/errors.js';
import { canNumber } from '../model/identity.js';
import { addElements, availableElements, endPlanning, updatePlacements } from '../store/elements.js';
import { getRequest, updateRequest, withRequest } from '../store/requests.js';
import { pause } from '../system/loop.js';
import { withHeartbeat } from './heartbeat.js';
import { deskFor, type Services } from './services.js';

export interface WorkQueueActivities {
  /** Queues the request's blocks. After a crash it goes on from the first that the ledger lacks. */
  planWork(request: string): Promise<void>;
  /** WMCore's DataLocationMapper: keeps elements' locations fresh until all are acquired. */
  mapLocations(request: string): Promise<void>;
}

/** Elements without a site are looked up again after this, then ever less often. A file is always read this often. */
const FIRST_RETRY_MS = 5000;

export function workQueueActivities(services: Services): WorkQueueActivities {
  const { db } = services.ledger;

  async function plannerFor(name: string): Promise<Planner> {
    const { request, layout, scheduler } = await deskFor(services, await getRequest(db, name));
    return new Planner(
      services.atlas,
      request.spec,
      await loadListing(layout),
      scheduler.cannotReach?.bind(scheduler),
    );
  }

  async function plan(name: string, cancelled: AbortSignal): Promise<void> {
    let request = await getRequest(db, name);
    if (request.planned || request.killed) return;
    let first = request.elementCount;
    for await (const elements of (await plannerFor(name)).plan(first)) {
      cancelled.throwIfAborted();
      const jobs = elements.reduce((sum, { inputs }) => sum + inputs.length, request.jobCount);
      if (!canNumber(request.spec, jobs)) {
        throw new InputError(
          'it makes more jobs than a request can number. Kill it, and give each job more to do',
        );
      }
      await addElements(db, name, first, elements);
      first += elements.length;
      request = await getRequest(db, name);
      if (request.killed) return;
    }
    await endPlanning(db, name);
  }

  return {
    planWork: (name) =>
      withHeartbeat((cancelled) =>
        plan(name, cancelled).catch(async (error: unknown) => {
          if (!cancelled.aborted)
            await withRequest(db, name, (locked) => updateRequest(locked, { PlanProblem: messageOf(error) }));
          throw error;
        }),
      ),

    mapLocations: (name) =>
      withHeartbeat(async (cancelled) => {
        const { spec } = await getRequest(db, name);
        if (!spec.sites) return;
        const planner = await plannerFor(name);
        const intervalMs = durationSetting(
          services.atlas.env,
          'BULKFLOW_LOCATION_INTERVAL',
          spec.input?.services.dbs ? '15m' : '5s',
        );
        let retryMs = Math.min(FIRST_RETRY_MS, intervalMs);
        const due = { all: Date.now() + intervalMs, unplaced: Date.now() + retryMs };
        for (
          ;
          (await getRequest(db, name)).unreleasedJobs > 0;
          await pause(Math.min(retryMs, 1000), cancelled)
        ) {
          cancelled.throwIfAborted();
          const isFullPass = Date.now() >= due.all;
          if (!isFullPass && Date.now() < due.unplaced) continue;
          const elements = await availableElements(db, name, isFullPass ? undefined : 'unplaced');
          planner.forgetLocations();
          const placements = elements.length > 0 ? await planner.place(elements) : [];
          await updatePlacements(
            db,
            name,
            elements.map((element, position) => [element, placements[position] ?? {}]),
          );
          retryMs = Math.min(retryMs * 1.5, intervalMs);
          due.unplaced = Date.now() + retryMs;
          if (isFullPass) due.all = Date.now() + intervalMs;
        }
      }),
  };
}

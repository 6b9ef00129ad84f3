import { openRequests } from '../../store/requests.js';
import { repeat, type Pace } from '../../system/loop.js';
import { withHeartbeat } from '../heartbeat.js';
import { deskFor, schedulerNamed, type Desk, type Services } from '../services.js';
import { deliverMessages } from './courier.js';
import { cancelKilled, submitRetries } from './dispatch.js';
import { emptyInbox } from './inbox.js';
import { Survey } from './survey.js';

export interface TrackerActivities {
  /** Follows all jobs of one scheduler, until no request uses it. */
  track(scheduler: string): Promise<void>;
}

/** For looks at the ledger and the inboxes, which trouble no scheduler. */
const LEDGER_PACE: Pace = { busyMs: 50, quietMs: 500 };

export function trackerActivities(services: Services): TrackerActivities {
  return {
    track: (scheduler) =>
      withHeartbeat(async (cancelled) => {
        await track(services, scheduler, cancelled);
        // A worker that shuts down must fail the activity, so that the next one takes it up.
        cancelled.throwIfAborted();
      }),
  };
}

/** The loops run side by side, so that a slow scheduler delays neither results nor signals. */
async function track(services: Services, name: string, cancelled: AbortSignal): Promise<void> {
  const scheduler = schedulerNamed(services, name);
  const survey = new Survey(scheduler);
  const stop = new AbortController();
  cancelled.addEventListener('abort', () => stop.abort());

  const warn = (error: unknown, request?: string): void =>
    services.log.warn(
      { err: error, scheduler: name, request },
      'A tracking step failed, and will be repeated',
    );
  const loop = (pace: Pace, step: () => Promise<boolean | void>): Promise<void> =>
    repeat(step, { ...pace, signal: stop.signal, onError: warn });

  async function openDesks(): Promise<Desk[]> {
    const requests = await openRequests(services.ledger.db, name);
    if (requests.length === 0) stop.abort();
    return requests.map((request) => deskFor(services, request));
  }

  /** One request's trouble does not hold up the others. */
  const forEachRequest = (step: (desk: Desk) => Promise<boolean>) => async (): Promise<boolean> => {
    let foundWork = false;
    for (const desk of await openDesks()) {
      if (await step(desk).catch((error: unknown) => warn(error, desk.request.name))) foundWork = true;
    }
    return foundWork;
  };

  const queryPace = { busyMs: scheduler.queryIntervalMs, quietMs: scheduler.queryIntervalMs };
  await Promise.all([
    loop(LEDGER_PACE, forEachRequest(emptyInbox)),
    loop(LEDGER_PACE, forEachRequest(submitRetries)),
    loop(LEDGER_PACE, forEachRequest(cancelKilled)),
    loop(LEDGER_PACE, () => deliverMessages(services, name)),
    loop(queryPace, async () => survey.run(await openDesks())),
  ]);
}

/** Stops and restarts a request's submissions. Jobs that a scheduler already has go on. */
import type { Resources } from '../model/spec.js';
import { notifyRequest } from './outbox.js';
import { NO_HOLD, updateRequest, withRequest, type Request } from './requests.js';
import type { Database } from './tables.js';

const FIRST_HOLD_MS = 1000;
const LONGEST_HOLD_MS = 30_000;

export function maySubmit({ state, hold }: Request): boolean {
  return state === 'running' && (hold?.until ?? 0) <= Date.now();
}

/** Waits for a scheduler that cannot take jobs now, longer each time. */
export function holdRequest(db: Database, name: string, reason: string): Promise<void> {
  return withRequest(db, name, async (locked) => {
    if (locked.request.state !== 'running') return;
    const count = locked.request.hold?.count ?? 0;
    const waitMs = Math.min(FIRST_HOLD_MS * 2 ** count, LONGEST_HOLD_MS);
    await updateRequest(locked, { Hold: reason, HoldCount: count + 1, HoldUntil: Date.now() + waitMs });
  });
}

export function endHold(db: Database, name: string): Promise<void> {
  return withRequest(db, name, async (locked) => {
    if (locked.request.state === 'running') await updateRequest(locked, NO_HOLD);
  });
}

/** A request that is paused already keeps its first reason. */
export function pauseRequest(db: Database, name: string, reason: string): Promise<void> {
  return withRequest(db, name, async (locked) => {
    if (locked.request.state === 'running')
      await updateRequest(locked, { ...NO_HOLD, State: 'paused', Hold: reason });
  });
}

export function resumeRequest(db: Database, name: string, resources: Resources): Promise<void> {
  return withRequest(db, name, async (locked) => {
    const { spec, endedAt } = locked.request;
    if (endedAt !== undefined) return;
    await updateRequest(locked, {
      ...NO_HOLD,
      State: 'running',
      Spec: JSON.stringify({ ...spec, resources }),
    });
    await notifyRequest(locked);
  });
}

/** Stops and restarts a request's submissions. Jobs that a scheduler already has go on. */
import { isBurningAttempts, type RecentEnds } from '../model/health.js';
import { notifyRequest } from './outbox.js';
import {
  FRESH_START,
  getRequest,
  NO_HOLD,
  updateRequest,
  withRequest,
  type Locked,
  type Request,
} from './requests.js';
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
    const isRunning = locked.request.state === 'running';
    await updateRequest(locked, {
      PausedItself: 0,
      ...(isRunning && { ...NO_HOLD, State: 'paused', Hold: reason }),
    });
  });
}

/** Counts what has just ended, and pauses the request if its canary has died or nearly all its jobs fail. */
export async function pauseIfHopeless(
  locked: Locked,
  { successes = 0, failures = 0, failedJobs = 0 }: Partial<RecentEnds>,
): Promise<void> {
  const request = await getRequest(locked.trx, locked.request.name);
  const { name, spec, canary, unreleasedJobs, unfinishedJobs } = request;
  const recent = {
    successes: request.recent.successes + successes,
    failures: request.recent.failures + failures,
    failedJobs: request.recent.failedJobs + failedJobs,
  };
  await updateRequest(locked, {
    RecentSuccesses: recent.successes,
    RecentFailures: recent.failures,
    RecentFailedJobs: recent.failedJobs,
  });
  if (request.state !== 'running' || request.killed) return;

  let reason: string | undefined;
  if (
    canary !== undefined &&
    request.finished.failed > 0 &&
    unfinishedJobs === 0 &&
    (unreleasedJobs > 0 || !request.planned)
  ) {
    reason = `${request.finished.failed} of its ${canary} canary jobs failed`;
  } else if (spec.pauseOnFailures && isBurningAttempts(recent, unreleasedJobs + unfinishedJobs)) {
    reason = `${recent.failures} of its last ${recent.failures + recent.successes} attempts failed`;
  }
  if (reason)
    await updateRequest(locked, {
      ...NO_HOLD,
      State: 'paused',
      PausedItself: 1,
      Hold: `${reason}. See why with: bulkflow errors ${name}`,
    });
}

/** Whoever resumes past a dead canary has judged it. */
export async function resumeRequest(locked: Locked): Promise<void> {
  const { endedAt, finished } = locked.request;
  if (endedAt !== undefined) return;
  await updateRequest(locked, {
    ...NO_HOLD,
    ...FRESH_START,
    State: 'running',
    ...(finished.failed > 0 && { Canary: 0 }),
  });
  await notifyRequest(locked);
}

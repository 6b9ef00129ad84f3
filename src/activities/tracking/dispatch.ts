/** Carries out what the ledger asks of the scheduler. */
import { KILLED } from '../../model/states.js';
import { liveAttempts, recordNews } from '../../store/attempts.js';
import { bulksToDispatch } from '../../store/submissions.js';
import type { Desk } from '../services.js';
import { slotsOf, submitDue } from '../submission.js';
import { conclude } from './survey.js';

export async function cancelKilled(desk: Desk): Promise<boolean> {
  const { ledger, request, scheduler } = desk;
  const doomed = await liveAttempts(ledger.db, request.name, { killRequested: true });
  if (doomed.length === 0) return false;
  await scheduler.cancel(await slotsOf(desk, doomed));
  await recordNews(ledger.db, request.name, {
    started: [],
    ended: await conclude(desk, doomed, () => KILLED),
  });
  return true;
}

/** Each job decides its own retry, but those of one bulk that are due together go out in one call. */
export async function submitRetries(desk: Desk): Promise<boolean> {
  const bulks = await bulksToDispatch(desk.ledger.db, desk.request.name);
  for (const bulk of bulks) await submitDue(desk, bulk);
  return bulks.length > 0;
}

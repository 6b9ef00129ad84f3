/** Carries out what the ledger asks of the scheduler. */
import { slotId } from '../../model/manifest.js';
import { KILLED } from '../../model/states.js';
import { liveAttempts } from '../../store/attempts.js';
import { maySubmit } from '../../store/holds.js';
import { bulksToDispatch } from '../../store/submissions.js';
import type { Desk } from '../services.js';
import { liveSlots } from '../slots.js';
import { submitDue } from '../submission.js';
import { cancelSlots } from './account.js';

/** A slot that also holds jobs which are not killed runs on, and those that are end with it. */
export async function cancelKilled(desk: Desk): Promise<boolean> {
  const { ledger, request } = desk;
  if (!request.hasKills) return false;
  const doomed = await liveAttempts(ledger.db, request.name, { killRequested: true });
  if (doomed.length === 0) return false;
  const spared = await liveAttempts(ledger.db, request.name, { killRequested: false });
  const shared = new Set(spared.map(({ submissionKey, slot }) => slotId(submissionKey, slot)));
  const slots = await liveSlots(
    desk,
    doomed.filter(({ submissionKey, slot }) => !shared.has(slotId(submissionKey, slot))),
  );
  return cancelSlots(desk, slots, KILLED);
}

/** Each job decides its own retry, but those of one bulk that are due together go out in one call. */
export async function submitRetries(desk: Desk): Promise<boolean> {
  if (!maySubmit(desk.request)) return false;
  const bulks = await bulksToDispatch(desk.ledger.db, desk.request.name);
  for (const bulk of bulks) await submitDue(desk, bulk);
  return bulks.length > 0;
}

import prettyMs from 'pretty-ms';
import { isFinal } from '../model/states.js';
import { liveAttempts } from '../store/attempts.js';
import type { Ledger } from '../store/ledger.js';
import { blocksOf } from '../store/output-blocks.js';
import { unplaceableJobs } from '../store/placement.js';
import type { Request } from '../store/requests.js';
import { readSiteHealth } from '../store/site-health.js';
import { spaceProblem } from '../system/disk.js';

const REASONS_SHOWN = 5;
/** With fewer, the end comes before anyone wonders. */
const MANY_JOBS = 200;

/** Sentences on what the request waits for, or has ignored. */
export async function notesOn({ db, home }: Ledger, request: Request): Promise<string[]> {
  const { name, state } = request;
  const notes = [request.notice, request.queueNote].flatMap((note) => note ?? []);
  // On a full disk the worker may have been unable to record that.
  const reason = request.hold?.reason.replace(/\.$/, '') ?? (isFinal(state) ? undefined : spaceProblem(home));
  if (state === 'paused') notes.push(`It is paused: ${reason}. Go on with: bulkflow resume ${name}`);
  else if (reason) notes.push(`Submission waits, and spends no attempts: ${reason}.`);
  if (request.canary !== undefined && state === 'running' && request.unreleasedJobs > 0) {
    notes.push(`The rest is held until its ${request.canary} canary jobs have succeeded.`);
  }
  const isBeingKilled = request.killed && (await liveAttempts(db, name, { killRequested: true })).length > 0;
  if (isBeingKilled) notes.push('It is being killed.');
  else if (
    request.unreleasedJobs + request.unfinishedJobs === 0 &&
    request.openBulks > 1 &&
    request.jobCount > MANY_JOBS
  ) {
    notes.push('All jobs have ended. Their workflows are closing, and cleanup follows.');
  }
  if (request.spec.release === 'manual' && request.unreleasedJobs > 0) {
    notes.push(`${request.unreleasedJobs} jobs wait for: bulkflow resources-available ${name}`);
  }
  if (!request.planned && !request.killed && request.spec.input) {
    notes.push(
      request.planProblem
        ? `Reading its input waits: ${request.planProblem}`
        : 'Its input is being read, so the total grows.',
    );
  }
  if (request.publishProblem) {
    const blocks = (await blocksOf(db, name, ['closed', 'catalogued'])).length;
    notes.push(`Registration of ${blocks} closed blocks waits, and loses nothing: ${request.publishProblem}`);
  }
  if (request.spec.sites && !request.killed && !isFinal(state)) {
    for (const { site, pausedUntil = 0 } of await readSiteHealth(db, name)) {
      if (pausedUntil > Date.now())
        notes.push(
          `${site} failed most of its jobs, which keep their attempts. It is probed again in ${prettyMs(pausedUntil - Date.now(), { compact: true })}.`,
        );
    }
    const reasons = [...(await unplaceableJobs(db, request))].toSorted(([, a], [, b]) => b - a);
    notes.push(
      ...reasons
        .slice(0, REASONS_SHOWN)
        .map(([why, jobs]) => `${jobs} of its jobs cannot be placed: ${why}.`),
    );
    if (reasons.length > REASONS_SHOWN)
      notes.push(`Others wait for other reasons. See: bulkflow explain ${name} JOB`);
  }
  return notes;
}

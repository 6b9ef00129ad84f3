/** What follows a failed attempt. */
import prettyMs from 'pretty-ms';
import { workflowIds, type JobId } from '../model/messages.js';
import { grownResources, type Decision } from '../model/retry.js';
import type { ResourceChanges } from '../model/spec.js';
import type { JobPhase } from '../model/states.js';
import { pauseIfHopeless } from './holds.js';
import { addProgress, finishJobs, ownResources, readJobs, updateJobs } from './jobs.js';
import { NotInLedgerError, withRequest, type Locked } from './requests.js';
import type { AttemptRow, Database, JobRow } from './tables.js';

/**
 * Takes a workflow's decision on a failed attempt, and gives the job's phase after it. There is one decision
 * an attempt: a repeat, or one about an attempt that did not fail, changes nothing.
 */
export function recordDecision(
  db: Database,
  id: JobId,
  attempt: number,
  decision: Decision,
): Promise<JobPhase> {
  return withRequest(db, id.request, async (locked) => {
    const { trx } = locked;
    const [job] = await readJobs(locked, [id.job]);
    if (!job) throw new NotInLedgerError(`The ledger has no job ${workflowIds.job(id)}`);
    if (job.State !== 'undecided' || job.Attempts !== attempt) return job.State;

    const failure = await trx
      .selectFrom('js_JobInstance')
      .selectAll()
      .where('JobSpecID', '=', job.JobSpecID)
      .where('Attempt', '=', attempt)
      .executeTakeFirstOrThrow();
    // The ledger counts the attempts, since some may have been refunded after the workflow heard of them.
    const isFinal = (!decision.retry && decision.because !== 'attempts') || job.Retries >= job.MaxRetries;
    const words = isFinal
      ? await giveUp(locked, job, failure)
      : await retry(locked, job, failure, decision.retry ? decision.delayMs : 0);
    await trx
      .updateTable('js_JobInstance')
      .set('Decision', words)
      .where('JobSpecID', '=', job.JobSpecID)
      .where('Attempt', '=', attempt)
      .execute();
    return isFinal ? 'failed' : 'due';
  });
}

async function giveUp(locked: Locked, job: JobRow, { Cause, ExitCode }: AttemptRow): Promise<string> {
  await finishJobs(locked, [job], 'failed');
  await pauseIfHopeless(locked, { failedJobs: 1 });
  if (job.Retries >= job.MaxRetries) return `given up: maxAttempts is ${job.MaxRetries}`;
  return `given up: ${Cause === 'storage' ? 'a retry cannot help' : `exit code ${ExitCode} is final`}`;
}

async function retry(locked: Locked, job: JobRow, { Cause }: AttemptRow, delayMs: number): Promise<string> {
  const { resources, caps } = locked.request.spec;
  const own = ownResources(job);
  const grown = grownResources({ ...resources, ...own }, caps, Cause ?? undefined);
  const more = describeGrowth(grown);
  await updateJobs(locked, [job], {
    State: 'due',
    DueAt: Date.now() + delayMs,
    ...(more && { Resources: JSON.stringify({ ...own, ...grown }) }),
  });
  await addProgress(locked, job.Bulk, { resubmitted: 1 });
  return `retry ${delayMs > 0 ? `after ${prettyMs(delayMs)}` : 'at once'}${more}`;
}

function describeGrowth({ memoryMiB, timeMs }: ResourceChanges): string {
  if (memoryMiB) return ` with ${memoryMiB} MB of memory`;
  return timeMs ? ` with ${prettyMs(timeMs)} of time` : '';
}

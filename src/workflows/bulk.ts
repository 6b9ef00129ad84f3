import { condition, continueAsNew, setCurrentDetails, startChild, workflowInfo } from '@temporalio/workflow';
import type { BulkTerms, Child } from '../activities/bulk.js';
import { searchAttributes, workflowIds, type BulkId, type BulkProgress } from '../model/messages.js';
import { unlessRunning } from './children.js';
import { JobWorkflow } from './job.js';
import { onSignals, withCancelAsKill } from './signals.js';
import { local, steps } from './steps.js';

/** Temporal redoes a workflow task during which more than 100 events arrive, and a child makes two. */
const CHILDREN_PER_SLICE = 45;

const LINGER_PER_CHILD_MS = 10;
/** A replay must fit into one workflow task. Only children that end or fail one by one come near this. */
const LONGEST_HISTORY = 5000;

const isHistoryLong = (): boolean => workflowInfo().historyLength > LONGEST_HISTORY;

/** A bulk's whole life. Submission comes before the children, so that the scheduler never waits for them. */
export function BulkJobWorkflow(bulk: BulkId): Promise<BulkProgress> {
  const news = { arrived: false, cancelled: false };
  onSignals({
    jobsFailed: () => (news.arrived = true),
    turnCame: () => (news.arrived = true),
    bulkSettled: () => (news.arrived = true),
    bulkProgress: showProgress,
  });

  return withCancelAsKill(
    () => (news.cancelled = true),
    async () => {
      const terms = await local.registerJobs(bulk);
      await local.buildTarball(bulk);
      await steps.submitBulk(bulk);
      const progress = await seeJobsThrough(bulk, terms, news);
      await steps.cleanUp(bulk);
      return progress;
    },
  );
}

/** Starts the jobs' workflows, and returns when the trigger has fired and all of them have ended. */
async function seeJobsThrough(
  bulk: BulkId,
  terms: BulkTerms,
  news: { arrived: boolean; cancelled: boolean },
): Promise<BulkProgress> {
  const endings: Promise<unknown>[] = [];
  let started: readonly Child[] = [];
  for (;;) {
    if (news.cancelled) await local.killBulk(bulk);
    news.arrived = news.cancelled = false;
    const { settled, toStart, ...progress } = await local.reviewBulk(bulk, started, CHILDREN_PER_SLICE);
    showProgress(progress);

    if (isHistoryLong() && !news.cancelled) return continueAsNew<typeof BulkJobWorkflow>(bulk);
    started = toStart;
    if (toStart.length > 0) {
      endings.push(...(await startSlice(bulk, terms, toStart)));
    } else if (settled) {
      await Promise.race([Promise.all(endings), condition(isHistoryLong)]);
      return progress;
    } else {
      await condition(() => news.arrived || news.cancelled || isHistoryLong());
    }
  }
}

/** Gives the children's endings, once all have started. */
async function startSlice(
  bulk: BulkId,
  terms: BulkTerms,
  slice: readonly Child[],
): Promise<Promise<unknown>[]> {
  const starts = slice.map((child) => startJob(bulk, terms, child));
  // Each child's start and end would otherwise cost this workflow a task, and halve the rate.
  await Promise.race(starts);
  if (slice.length > 1) await local.linger(slice.length * LINGER_PER_CHILD_MS);
  return (await Promise.all(starts)).map((child) => child.ended);
}

async function startJob(bulk: BulkId, terms: BulkTerms, child: Child): Promise<{ ended: Promise<unknown> }> {
  const id = { request: bulk.request, job: child.job };
  const handle = await unlessRunning(
    startChild(JobWorkflow, {
      workflowId: workflowIds.job(id),
      args: [{ ...id, policy: terms.policy, outcome: child.outcome }],
      // The ledger signals a job's workflow itself, so that lives on when this run is terminated or continues as new.
      parentClosePolicy: 'ABANDON',
      staticSummary: `Run ${terms.firstRun + child.job}, index ${child.index} of bulk ${bulk.bulk}`,
      typedSearchAttributes: [
        { key: searchAttributes.request, value: bulk.request },
        { key: searchAttributes.bulk, value: bulk.bulk },
        { key: searchAttributes.job, value: child.job },
      ],
    }),
  );
  // A child that someone terminates does not end its job: the ledger has it replaced if it is needed.
  return { ended: Promise.allSettled([handle?.result()]) };
}

function showProgress({ done, size, resubmitted }: BulkProgress): void {
  setCurrentDetails(`${done} of ${size} done, ${resubmitted} resubmitted`);
}

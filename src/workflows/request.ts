import {
  condition,
  continueAsNew,
  log,
  setCurrentDetails,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import type { ClaimedBulk, RequestView } from '../activities/request.js';
import { searchAttributes, workflowIds, type BulkId } from '../model/messages.js';
import { isFinal } from '../model/states.js';
import { BulkJobWorkflow } from './bulk.js';
import { unlessRunning } from './children.js';
import { onSignals, withCancelAsKill } from './signals.js';
import { local } from './steps.js';

/** Nearly every event is a step to replay. A busy worker must get through them well within a task's 10 s. */
const LONGEST_HISTORY = 400;

/** Bulks that start together cost this workflow one task. The first ones go alone, so that the scheduler has work at once. */
const BULKS_PER_TASK = 8;

/** Orders are carried out as they came, so a new size applies to later bulks only. */
type Order =
  { readonly kind: 'setBulkSize'; readonly size: number | null } | { readonly kind: 'release' | 'kill' };

export interface RequestInput {
  readonly request: string;
  /** What the previous run had received and not yet carried out. */
  readonly orders?: readonly Order[];
  readonly nextBulk?: number;
}

export type RequestResult = Pick<RequestView, 'state' | 'finished'>;

/** ProdAgent's ReqInjector. The iterator is in the ledger, so a run needs nothing but the request's name. */
export function RequestWorkflow(input: RequestInput): Promise<RequestResult> {
  const { request } = input;
  const orders = [...(input.orders ?? [])];
  const starting: Promise<unknown>[] = [];
  let changed = false;
  let notice: string | undefined;
  onSignals({
    setBulkSize: (size) => orders.push({ kind: 'setBulkSize', size: typeof size === 'number' ? size : null }),
    resourcesAvailable: () => orders.push({ kind: 'release' }),
    requestChanged: () => (changed = true),
  });

  return withCancelAsKill(
    () => orders.unshift({ kind: 'kill' }),
    async () => {
      // Counted here, not read from the ledger: a task that is redone finds its own claim already made.
      let nextBulk = input.nextBulk ?? (await local.openRequest(request));
      for (;;) {
        changed = false;
        const view = await local.reviewRequest(request);
        // The ledger wins over an input that is ahead of it.
        if (!(nextBulk >= 0 && nextBulk <= view.nextBulk)) nextBulk = view.nextBulk;
        setCurrentDetails(describe(view, notice));
        if (isFinal(view.state)) return { state: view.state, finished: view.finished };
        if (workflowInfo().continueAsNewSuggested || workflowInfo().historyLength > LONGEST_HISTORY) {
          await Promise.all(starting);
          return continueAsNew<typeof RequestWorkflow>({ request, orders, nextBulk });
        }

        const order = orders.shift();
        if (order?.kind === 'setBulkSize') {
          notice = await local.setBulkSize(request, order.size);
          if (notice) log.warn(notice);
        } else if (order?.kind === 'kill') {
          await local.killRequest(request);
        } else if (order?.kind === 'release' || view.hasRoom || view.nextBulk > nextBulk) {
          if (await release({ request, bulk: nextBulk }, view.bulkSize, starting)) {
            nextBulk += 1;
          } else if (order && view.isPlanning) {
            // The signal came before the first block did.
            orders.unshift(order);
            await condition(() => changed || orders[0] !== order);
          }
        } else {
          await condition(() => changed || orders.length > 0);
        }
      }
    },
  );
}

/** Gives false if no job can go now. The bulk's start joins those that are not awaited yet. */
async function release(id: BulkId, bulkSize: number, starting: Promise<unknown>[]): Promise<boolean> {
  const claimed = await local.claimBulk(id, bulkSize);
  if (!claimed) return false;
  starting.push(startBulk(id, claimed));
  if (starting.length >= Math.min((id.bulk + 1) / 2, BULKS_PER_TASK)) await Promise.all(starting.splice(0));
  return true;
}

async function startBulk(id: BulkId, { firstJob, lastJob, size }: ClaimedBulk): Promise<void> {
  const span = `${lastJob - firstJob >= size ? `${size} of the ` : ''}jobs ${firstJob} to ${lastJob}`;
  const jobs = size === 1 ? `job ${firstJob}` : span;
  await unlessRunning(
    startChild(BulkJobWorkflow, {
      workflowId: workflowIds.bulk(id),
      args: [id],
      // Any other policy would end the bulk when this run continues as new.
      parentClosePolicy: 'ABANDON',
      staticSummary: `Bulk ${id.bulk}: ${jobs}`,
      typedSearchAttributes: [
        { key: searchAttributes.request, value: id.request },
        { key: searchAttributes.bulk, value: id.bulk },
      ],
    }),
  );
}

function describe(view: RequestView, notice: string | undefined): string {
  const progress = `${view.released} of ${view.jobs} jobs released in ${view.nextBulk} bulks. Bulk size ${view.bulkSize}.`;
  return notice ? `${progress}\n\n**${notice}**` : progress;
}

/** The activities, by how they are run. Each is safe to repeat, and is repeated until it succeeds. */
import { proxyActivities, proxyLocalActivities, type RetryPolicy } from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';

const retry: RetryPolicy = {
  initialInterval: '1s',
  maximumInterval: '10s',
  nonRetryableErrorTypes: ['NotInLedgerError'],
};

/** One short transaction or one small file each. As local activities they cost Temporal no state transition. */
export const local = proxyLocalActivities<Activities>({ startToCloseTimeout: '1m', retry });

const options = { heartbeatTimeout: '8s', cancellationType: 'WAIT_CANCELLATION_COMPLETED', retry } as const;

/** Steps that call a scheduler. */
export const steps = proxyActivities<Activities>({ ...options, startToCloseTimeout: '1h' });

/** Steps that last as long as a request. */
export const watches = proxyActivities<Activities>({ ...options, startToCloseTimeout: '365d' });

import type { Outcome } from './messages.js';

export interface RetryPolicy {
  /** Counts the first attempt too, as ProdAgent's `maxRetries` does. */
  readonly maxAttempts: number;
  readonly retryDelayMs: number;
}

export type Decision = { readonly retry: true; readonly delayMs: number } | { readonly retry: false };

export function decideRetry(policy: RetryPolicy, failure: Pick<Outcome, 'failures' | 'cause'>): Decision {
  // Running a job again would not put its storage into the site map.
  if (failure.failures >= policy.maxAttempts || failure.cause === 'storage') return { retry: false };
  return { retry: true, delayMs: policy.retryDelayMs * failure.failures };
}

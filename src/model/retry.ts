import type { Outcome } from './messages.js';

export interface RetryPolicy {
  /** Counts the first attempt too, as ProdAgent's `maxRetries` does. */
  readonly maxAttempts: number;
  readonly retryDelayMs: number;
}

export type Decision = { readonly retry: true; readonly delayMs: number } | { readonly retry: false };

export function decideRetry(policy: RetryPolicy, failure: Pick<Outcome, 'failures'>): Decision {
  if (failure.failures >= policy.maxAttempts) return { retry: false };
  return { retry: true, delayMs: policy.retryDelayMs * failure.failures };
}

import type { Outcome } from './messages.js';
import type { RequestSpec, ResourceChanges, Resources } from './spec.js';
import type { Cause } from './states.js';

export interface RetryPolicy {
  /** Counts the first attempt too, as ProdAgent's `maxRetries` does. */
  readonly maxAttempts: number;
  readonly retryDelayMs: number;
  readonly finalExitCodes: readonly number[];
}

/** Why a job is not tried again. */
export const ENDINGS = ['attempts', 'final-exit-code', 'final-cause'] as const;

export type Decision =
  | { readonly retry: true; readonly delayMs: number }
  | { readonly retry: false; readonly because: (typeof ENDINGS)[number] };

/** What a failure costs its job: an attempt, an interruption, or nothing because the site was to blame. */
export type Charge = 'attempt' | 'interruption' | 'refunded';

type Failed = Pick<Outcome, 'cause' | 'exitCode'>;

export function decideRetry(policy: RetryPolicy, failure: Failed & Pick<Outcome, 'failures'>): Decision {
  const because =
    finality(policy, failure) ?? (failure.failures >= policy.maxAttempts ? 'attempts' : undefined);
  return because
    ? { retry: false, because }
    : { retry: true, delayMs: policy.retryDelayMs * Math.max(failure.failures, 1) };
}

/** Why no retry could help, if none could. */
export function finality(
  policy: RetryPolicy,
  { cause, exitCode = 0 }: Failed,
): 'final-exit-code' | 'final-cause' | undefined {
  // Running a job again would not put its storage into the site map.
  if (cause === 'storage') return 'final-cause';
  const isOwnCode = cause === 'exit-code' || cause === 'report';
  return isOwnCode && policy.finalExitCodes.includes(exitCode) ? 'final-exit-code' : undefined;
}

export function isInterruption(cause: Cause): boolean {
  return cause === 'preempted' || cause === 'node-failure' || cause === 'disk';
}

/** Twice the memory or time that was too little, up to its cap. */
export function grownResources(
  had: Resources,
  caps: RequestSpec['caps'],
  cause: Cause | undefined,
): ResourceChanges {
  if (cause !== 'memory' && cause !== 'timeout') return {};
  const key = cause === 'memory' ? 'memoryMiB' : 'timeMs';
  const [amount = Infinity, cap = 0] = [had[key], caps[key]];
  return amount < cap ? { [key]: Math.min(2 * amount, cap) } : {};
}

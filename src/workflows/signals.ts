import { CancellationScope, defineSignal, setHandler } from '@temporalio/workflow';
import type { Signals } from '../model/messages.js';

export function onSignal<Name extends keyof Signals>(
  name: Name,
  handler: (...args: Signals[Name]) => void,
): void {
  setHandler(defineSignal<unknown[]>(name), handler as (...args: unknown[]) => void);
}

/**
 * Runs a workflow's body so that cancelling it interrupts nothing, and calls `onCancel` instead. A kill then
 * goes through the ledger, and jobs end and are cleaned up as they always are.
 */
export function withCancelAsKill<Result>(onCancel: () => void, body: () => Promise<Result>): Promise<Result> {
  CancellationScope.current().cancelRequested.catch(onCancel);
  return CancellationScope.nonCancellable(body);
}

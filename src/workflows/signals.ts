import { CancellationScope, defineSignal, setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import type { Signals } from '../model/messages.js';

type Handlers = { readonly [Name in keyof Signals]?: (...args: Signals[Name]) => void };

export function onSignals(handlers: Handlers): void {
  const byName = new Map(Object.entries(handlers) as [string, (...args: unknown[]) => void][]);
  // Signals that came before the run began are handed over name by name, which loses their order, unless
  // one handler takes them all. Naming them afterwards lets the Web UI offer them.
  setDefaultSignalHandler((name, ...args) => byName.get(name)?.(...args));
  for (const [name, handler] of byName) setHandler(defineSignal<unknown[]>(name), handler);
}

/**
 * Runs a workflow's body so that cancelling it interrupts nothing, and calls `onCancel` instead. A kill then
 * goes through the ledger, and jobs end and are cleaned up as they always are.
 */
export function withCancelAsKill<Result>(onCancel: () => void, body: () => Promise<Result>): Promise<Result> {
  CancellationScope.current().cancelRequested.catch(onCancel);
  return CancellationScope.nonCancellable(body);
}

import {
  CancellationScope,
  defineSignal,
  log,
  setDefaultSignalHandler,
  setHandler,
} from '@temporalio/workflow';
import type { Signals } from '../model/messages.js';

type Handlers = { readonly [Name in keyof Signals]?: (...args: Signals[Name]) => void };

export function onSignals(handlers: Handlers): void {
  const byName = new Map(Object.entries(handlers) as [string, (...args: unknown[]) => void][]);
  function handle(name: string, ...args: unknown[]): void {
    try {
      byName.get(name)?.(...args);
    } catch {
      // Anyone can send a signal, and an error would stall the run for good.
      log.warn('Ignored a malformed signal', { name });
    }
  }
  // Signals that came before the run began are handed over name by name, which loses their order, unless
  // one handler takes them all. Naming them afterwards lets the Web UI offer them.
  setDefaultSignalHandler(handle);
  for (const name of byName.keys())
    setHandler(defineSignal<unknown[]>(name), (...args) => handle(name, ...args));
}

/**
 * Runs a workflow's body so that cancelling it interrupts nothing, and calls `onCancel` instead. A kill then
 * goes through the ledger, and jobs end and are cleaned up as they always are.
 */
export function withCancelAsKill<Result>(onCancel: () => void, body: () => Promise<Result>): Promise<Result> {
  CancellationScope.current().cancelRequested.catch(onCancel);
  return CancellationScope.nonCancellable(body);
}

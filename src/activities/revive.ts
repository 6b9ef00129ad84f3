import { openRequests, unpublishedRequests } from '../store/requests.js';
import type { Services } from './services.js';
import { startCompanions, startMissingWorkflows, startTracker } from './starts.js';

/** Starts the workflows of open requests that lack them, as when `submit` died between its two steps. */
export async function reviveWorkflows({ ledger, temporal }: Services): Promise<void> {
  const requests = await openRequests(ledger.db);
  for (const request of requests) await startMissingWorkflows(temporal, ledger, request);
  // Registration goes on after a kill.
  for (const request of await unpublishedRequests(ledger.db))
    await startCompanions(temporal, ledger.storeId, request);
  for (const scheduler of new Set(requests.map(({ spec }) => spec.scheduler))) {
    await startTracker(temporal, ledger.storeId, scheduler);
  }
}

import type { Ledger } from '../store/ledger.js';
import { liveWorkers } from '../store/workers.js';

/** Why no request can make progress now, if so. Asks the ledger only, so it cannot hang on Temporal. */
export async function outage({ db }: Ledger): Promise<string | undefined> {
  const workers = await liveWorkers(db);
  if (workers.length === 0) return 'No worker is running. Start one with: bulkflow up';
  if (workers.some((worker) => !worker.problem)) return undefined;
  return `${workers[0]?.problem}. If it is the embedded server, start it with: bulkflow up`;
}

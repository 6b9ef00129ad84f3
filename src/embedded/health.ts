import type { Ledger } from '../store/ledger.js';
import { liveWorkers } from '../store/workers.js';
import { spaceProblem } from '../system/disk.js';

/** Why no request can make progress now, if so. Asks the ledger only, so it cannot hang on Temporal. */
export async function outage({ db, home }: Ledger): Promise<string | undefined> {
  const workers = await liveWorkers(db);
  if (workers.length === 0) {
    const full = spaceProblem(home);
    return full
      ? `No worker can report, since ${full}. Free some space`
      : 'No worker is running. Start one with: bulkflow up';
  }
  if (workers.some((worker) => !worker.problem)) return undefined;
  return `${workers[0]?.problem}. If it is the embedded server, start it with: bulkflow up`;
}

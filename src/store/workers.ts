/** Workers report here, so that a command can tell at once whether anyone will act on it. */
import { isAlive, isHere, type ProcessId } from '../system/processes.js';
import type { Database } from './tables.js';

export const REPORT_INTERVAL_MS = 2000;
const SILENCE_LIMIT_MS = 15_000;

export interface LiveWorker extends ProcessId {
  readonly home: string;
  /** Why it cannot reach Temporal, if it cannot. */
  readonly problem?: string;
}

export async function reportWorker(db: Database, worker: LiveWorker): Promise<void> {
  const { host: Host, pid: Pid, started: Started } = worker;
  await db
    .replaceInto('bf_Worker')
    .values({ Host, Pid, Started, SeenAt: Date.now(), Home: worker.home, Problem: worker.problem ?? null })
    .execute();
}

/** Removes this worker, and all that fell silent. */
export async function retireWorker(db: Database, { host, pid }: ProcessId): Promise<void> {
  await db.deleteFrom('bf_Worker').where('Host', '=', host).where('Pid', '=', pid).execute();
  await db
    .deleteFrom('bf_Worker')
    .where('SeenAt', '<', Date.now() - SILENCE_LIMIT_MS)
    .execute();
}

export async function liveWorkers(db: Database): Promise<LiveWorker[]> {
  const rows = await db
    .selectFrom('bf_Worker')
    .selectAll()
    .where('SeenAt', '>=', Date.now() - SILENCE_LIMIT_MS)
    .execute();
  return rows
    .map((row) => ({
      host: row.Host,
      pid: row.Pid,
      started: row.Started,
      home: row.Home,
      problem: row.Problem ?? undefined,
    }))
    .filter((worker) => !isHere(worker) || isAlive(worker));
}

// Brings a lane up again, and times how soon its ledger moves.
import { until } from './tools.js';

const PATIENCE_MS = 30_000;

/** Counts only what a worker writes, so that a user's `submit` is not taken for progress. */
export function progressOf(lane) {
  return lane.read(async (db) => {
    const total = async (rows, column) => {
      const row = await rows
        .select(({ fn }) => (column ? fn.sum(column) : fn.countAll()).as('total'))
        .executeTakeFirst();
      return Number(row.total);
    };
    const results = await total(db.selectFrom('js_JobInstance'));
    const submitted = await total(db.selectFrom('js_JobSpec'), 'Attempts');
    const cleaned = await total(db.selectFrom('bf_Bulk').where('State', '=', 'cleaned'));
    return { results, all: `${results} ${submitted} ${cleaned}` };
  });
}

export async function bringUp(lane, killAfterMs) {
  const startedAt = Date.now();
  await lane.command(['up'], killAfterMs);
  lane.run.upDurations.push(Date.now() - startedAt);
  lane.note(`up took ${lane.run.upDurations.at(-1)} ms`);
  while (lane.name === 'mysql' && lane.workers().length < 2) lane.addWorker();
}

/** Also waits for a result, which takes a tracker: with kills alone, no job would get as far as cleanup. */
export async function awaitProgress(lane) {
  const upAt = Date.now();
  const before = await until(PATIENCE_MS, () => progressOf(lane));
  for (const [measure, waits] of Object.entries(lane.run.waits)) {
    await until(upAt + PATIENCE_MS - Date.now(), async () => {
      const now = await progressOf(lane);
      return now && now[measure] !== before?.[measure];
    });
    waits.push(Date.now() - upAt);
    lane.note(`${waits.at(-1)} ms from up to progress (${measure})`);
  }
}

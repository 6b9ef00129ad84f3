/** The ledger's side of prepare, record, start. */
import { sql } from 'kysely';
import { groupBy } from '../model/collections.js';
import type { Manifest } from '../model/manifest.js';
import type { BulkId } from '../model/messages.js';
import { randomKey } from '../system/files.js';
import { jobsOf, updateJobs } from './jobs.js';
import type { Ledger } from './ledger.js';
import { withRequest, type Locked } from './requests.js';
import type { Database, JobRow, SubmissionRow } from './tables.js';

export interface StoredSubmission extends BulkId {
  readonly key: string;
  readonly state: SubmissionRow['State'];
  readonly handle?: string;
  readonly slotCount: number;
}

function toSubmission(row: SubmissionRow): StoredSubmission {
  const { SubmissionKey: key, Request: request, Bulk: bulk, State: state, SlotCount: slotCount } = row;
  return { key, request, bulk, state, slotCount, handle: row.Handle ?? undefined };
}

export async function findSubmissions(
  db: Database,
  request: string,
  filter: { readonly bulk?: number; readonly states?: readonly SubmissionRow['State'][] },
): Promise<StoredSubmission[]> {
  let query = db.selectFrom('bf_Submission').selectAll().where('Request', '=', request);
  if (filter.bulk !== undefined) query = query.where('Bulk', '=', filter.bulk);
  if (filter.states) query = query.where('State', 'in', filter.states);
  return (await query.execute()).map(toSubmission);
}

/** Bulks past their first submission that have attempts to send, or a submission left half done. */
export async function bulksToDispatch(db: Database, request: string): Promise<number[]> {
  const due = await db
    .selectFrom('js_JobSpec')
    .select('Bulk')
    .distinct()
    .where('Request', '=', request)
    .where('State', '=', 'due')
    .where('DueAt', '<=', Date.now())
    .execute();
  const unfinished = await findSubmissions(db, request, { states: ['planned', 'recorded'] });
  const wanted = new Set([...due.map((row) => row.Bulk), ...unfinished.map((submission) => submission.bulk)]);
  if (wanted.size === 0) return [];
  const bulks = await db
    .selectFrom('bf_Bulk')
    .select('Bulk')
    .where('Request', '=', request)
    .where('State', '=', 'submitted')
    .where('Bulk', 'in', [...wanted])
    .orderBy('Bulk')
    .execute();
  return bulks.map((row) => row.Bulk);
}

/** Puts all attempts of a bulk that are due into one new submission. */
export function planSubmission({ db, storeId }: Ledger, id: BulkId): Promise<void> {
  return withRequest(db, id.request, async (locked) => {
    const { trx, request } = locked;
    const due = await jobsOf(trx, id.request)
      .where('State', '=', 'due')
      .where('Bulk', '=', id.bulk)
      .where('DueAt', '<=', Date.now())
      .orderBy('Job')
      .execute();
    if (due.length === 0) return;
    const key = `bf-${storeId}-${request.key}-${randomKey()}`;
    await trx
      .insertInto('bf_Submission')
      .values({
        SubmissionKey: key,
        Request: id.request,
        Bulk: id.bulk,
        State: 'planned',
        Handle: null,
        SlotCount: due.length,
      })
      .execute();
    // Neighbours in the bulk are neighbours in the manifest, so a first submission takes one statement.
    const placed = due.map((job, slot) => ({ job, gap: job.BulkIndex - slot }));
    for (const [gap, run] of groupBy(placed, (entry) => entry.gap)) {
      await updateJobs(
        locked,
        run.map((entry) => entry.job),
        {
          State: 'submitting',
          SubmissionKey: key,
          Slot: sql<number>`${sql.ref('BulkIndex')} - ${gap}`,
        },
      );
    }
  });
}

function plannedJobs(
  db: Database,
  submission: Pick<StoredSubmission, 'request' | 'bulk' | 'key'>,
): Promise<JobRow[]> {
  return jobsOf(db, submission.request)
    .where('State', '=', 'submitting')
    .where('Bulk', '=', submission.bulk)
    .where('SubmissionKey', '=', submission.key)
    .orderBy('Job')
    .execute();
}

/** Empty once the submission has been recorded or abandoned. */
export async function manifestOf(db: Database, submission: StoredSubmission): Promise<Manifest> {
  const slots = groupBy(await plannedJobs(db, submission), (job) => job.Slot);
  return [...slots.values()].map((jobs) =>
    jobs.map((job) => ({ job: job.Job, index: job.BulkIndex, attempt: job.Attempts + 1 })),
  );
}

/**
 * The compare-and-set that makes submission exactly once: of all preparations of one submission, only the
 * one recorded here is ever started. Gives false to every other.
 */
export function recordHandle(db: Database, submission: StoredSubmission, handle: string): Promise<boolean> {
  return withRequest(db, submission.request, async (locked) => {
    if (!(await advance(locked, submission.key, 'planned', { State: 'recorded', Handle: handle })))
      return false;
    await updateJobs(locked, await plannedJobs(locked.trx, submission), {
      State: 'queued',
      DueAt: null,
      Attempts: sql<number>`${sql.ref('Attempts')} + 1`,
    });
    return true;
  });
}

export async function markStarted(locked: Locked, key: string): Promise<void> {
  await advance(locked, key, 'recorded', { State: 'started' });
}

/** Makes sure that a planned submission is never recorded. Its jobs fall due again. */
export async function abandon(locked: Locked, bulk: number, key: string): Promise<void> {
  if (!(await advance(locked, key, 'planned', { State: 'abandoned' }))) return;
  const jobs = await plannedJobs(locked.trx, { request: locked.request.name, bulk, key });
  await updateJobs(locked, jobs, { State: 'due', SubmissionKey: null, Slot: null });
}

async function advance(
  { trx }: Locked,
  key: string,
  from: SubmissionRow['State'],
  values: Partial<SubmissionRow>,
): Promise<boolean> {
  const { numUpdatedRows } = await trx
    .updateTable('bf_Submission')
    .set(values)
    .where('SubmissionKey', '=', key)
    .where('State', '=', from)
    .executeTakeFirst();
  return numUpdatedRows > 0n;
}

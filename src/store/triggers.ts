/**
 * ProdAgent's trigger, with the bulk rule. A job has flags, each standing for something that still needs
 * its files. The action of a lone job waits for its own flags; that of a bulk, for all of every member's.
 */
import type { FlagRow, Trx } from './tables.js';

export interface Flag {
  readonly trigger: string;
  readonly flag: string;
}

/** Stays at `start` while the job could still be resubmitted, and so needs the tarball. */
export const RESUBMISSION: Flag = { trigger: 'cleanup', flag: 'resubmission' };

/** Arms a trigger for a lone job, or for all members of a bulk, whose `js_BulkJobs` rows must exist. */
export async function addTrigger(trx: Trx, jobs: readonly string[], flags: readonly Flag[]): Promise<void> {
  const rows = jobs.flatMap((job) =>
    flags.map(({ trigger, flag }): FlagRow => ({
      JobSpecID: job,
      TriggerID: trigger,
      FlagID: flag,
      FlagValue: 'start',
    })),
  );
  await trx.insertInto('tr_Trigger').values(rows).execute();
  const owner = await ownerOf(trx, jobs);
  for (const trigger of new Set(flags.map((flag) => flag.trigger))) {
    await trx.insertInto('tr_Action').values({ JobSpecID: owner, TriggerID: trigger, Fired: 0 }).execute();
  }
}

/**
 * Finishes a flag of some jobs of one bulk. Gives true to exactly one caller: the one after which no flag
 * of any member is unfinished.
 */
export async function setFlag(trx: Trx, jobs: readonly string[], flag: Flag): Promise<boolean> {
  const owner = await writeFlag(trx, jobs, flag, 'finished');
  if (await hasUnfinishedFlag(trx, owner, flag.trigger)) return false;
  return changeAction(trx, owner, flag.trigger, 1);
}

/**
 * Puts a flag back to `start`, so that the whole bulk's action waits for it again. Gives true if the action
 * had fired, and is now armed to fire once more. Throws after cleanup, which cannot be undone.
 */
export async function resetFlag(trx: Trx, jobs: readonly string[], flag: Flag): Promise<boolean> {
  const owner = await writeFlag(trx, jobs, flag, 'start');
  return changeAction(trx, owner, flag.trigger, 0);
}

export async function hasFired(trx: Trx, job: string, trigger: string): Promise<boolean> {
  const action = await trx
    .selectFrom('tr_Action')
    .select('Fired')
    .where('JobSpecID', '=', await ownerOf(trx, [job]))
    .where('TriggerID', '=', trigger)
    .executeTakeFirst();
  return action?.Fired === 1;
}

export async function removeTriggers(trx: Trx, jobs: readonly string[]): Promise<void> {
  await trx.deleteFrom('tr_Trigger').where('JobSpecID', 'in', jobs).execute();
  await trx.deleteFrom('tr_Action').where('JobSpecID', 'in', jobs).execute();
}

/** The job under which the action is kept: a bulk's first, or the lone job itself. */
async function ownerOf(trx: Trx, jobs: readonly string[]): Promise<string> {
  const [job = ''] = jobs;
  const member = await trx
    .selectFrom('js_BulkJobs')
    .select('ParentJob')
    .where('JobSpecID', '=', job)
    .executeTakeFirst();
  return member?.ParentJob ?? job;
}

async function writeFlag(
  trx: Trx,
  jobs: readonly string[],
  { trigger, flag }: Flag,
  value: FlagRow['FlagValue'],
): Promise<string> {
  // Callers queue on the action's row. Otherwise the last two could each see the other as unfinished.
  await trx
    .updateTable('tr_Action')
    .set('TriggerID', trigger)
    .where('TriggerID', '=', trigger)
    .where('JobSpecID', '=', (sql) =>
      sql.fn.coalesce(
        sql
          .selectFrom('js_BulkJobs')
          .select('ParentJob')
          .where('js_BulkJobs.JobSpecID', '=', jobs[0] ?? ''),
        sql.val(jobs[0] ?? ''),
      ),
    )
    .execute();
  const { numUpdatedRows } = await trx
    .updateTable('tr_Trigger')
    .set('FlagValue', value)
    .where('JobSpecID', 'in', jobs)
    .where('TriggerID', '=', trigger)
    .where('FlagID', '=', flag)
    .executeTakeFirst();
  if (Number(numUpdatedRows) !== jobs.length) {
    throw new Error(
      `The flag ${flag} of the trigger ${trigger} does not exist for all of ${jobs.join(', ')}`,
    );
  }
  return ownerOf(trx, jobs);
}

async function hasUnfinishedFlag(trx: Trx, owner: string, trigger: string): Promise<boolean> {
  const unfinished = trx
    .selectFrom('tr_Trigger')
    .select('FlagID')
    .where('TriggerID', '=', trigger)
    .where('FlagValue', '=', 'start')
    .limit(1);
  if (await unfinished.where('JobSpecID', '=', owner).executeTakeFirst()) return true;
  const members = trx.selectFrom('js_BulkJobs').select('JobSpecID').where('ParentJob', '=', owner);
  return (await unfinished.where('JobSpecID', 'in', members).executeTakeFirst()) !== undefined;
}

async function changeAction(trx: Trx, owner: string, trigger: string, fired: 0 | 1): Promise<boolean> {
  const { numUpdatedRows } = await trx
    .updateTable('tr_Action')
    .set('Fired', fired)
    .where('JobSpecID', '=', owner)
    .where('TriggerID', '=', trigger)
    .where('Fired', '!=', fired)
    .executeTakeFirst();
  return numUpdatedRows > 0n;
}

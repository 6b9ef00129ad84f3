/** What the ledger expects workflows to do next, and how to remind them of it. */
import { frontOfLine } from './children.js';
import { announce, jobsOf, readJobs } from './jobs.js';
import { post, toBulk, wakeRequest } from './outbox.js';
import { isReadyToRelease } from './placement.js';
import { isComplete, type Locked, type Request } from './requests.js';
import { ROWS_PER_STATEMENT, type Database } from './tables.js';

export type Awaited = { readonly step: string } & (
  | { readonly from: 'request' }
  | { readonly from: 'bulk'; readonly bulk: number; readonly isSettled: boolean }
  | { readonly from: 'job'; readonly job: number }
);

/** Reminders must not swamp a Temporal that is merely behind. The rest follow as these move on. */
const BULKS_AT_A_TIME = 50;

/** Nothing while signals are still on their way. A `step` stays the same for as long as it is not taken. */
export async function awaitedSteps(db: Database, request: Request): Promise<Awaited[]> {
  const { name, spec } = request;
  const undelivered = db
    .selectFrom('bf_Outbox')
    .select('Token')
    .where('Scheduler', '=', spec.scheduler)
    .where('DueAt', '<', Date.now() - 1000)
    .limit(1);
  if (await undelivered.executeTakeFirst()) return [];

  const bulks = await db
    .selectFrom('bf_Bulk')
    .select(['Bulk', 'State', 'Generation'])
    .where('Request', '=', name)
    .where('State', 'in', ['claimed', 'registered', 'settled', 'cleaning'])
    .where('InLine', '=', 0)
    .limit(BULKS_AT_A_TIME)
    .execute();
  const jobs = await jobsOf(db, name).where('State', '=', 'undecided').limit(ROWS_PER_STATEMENT).execute();
  const isRequestsTurn = isComplete(request) || (await isReadyToRelease(db, request));
  return [
    ...(isRequestsTurn ? [{ from: 'request', step: `bulk ${request.nextBulk} released` } as const] : []),
    ...bulks.map(({ Bulk, State, Generation }): Awaited => ({
      from: 'bulk',
      bulk: Bulk,
      isSettled: State === 'settled',
      step: `bulk ${Bulk}.${Generation} ${State}`,
    })),
    ...(await frontOfLine(db, name)).map((bulk): Awaited => ({
      from: 'bulk',
      bulk,
      isSettled: false,
      step: `bulk ${bulk} in line`,
    })),
    ...jobs.map(({ Job, Attempts }): Awaited => ({ from: 'job', job: Job, step: `job ${Job}.${Attempts}` })),
  ];
}

/** Repeats the signals that would have led to these steps. A workflow that is gone is replaced on their delivery. */
export async function remind(locked: Locked, steps: readonly Awaited[]): Promise<void> {
  const request = locked.request.name;
  for (const awaited of steps) {
    if (awaited.from === 'request') {
      await wakeRequest(locked);
    } else if (awaited.from === 'bulk') {
      await post(locked, [{ ...toBulk(locked, awaited.bulk), signal: 'turnCame', args: [] }]);
      // It may be waiting for a child that never heard of its job's end.
      if (awaited.isSettled)
        await announce(
          locked,
          await jobsOf(locked.trx, request)
            .where('Bulk', '=', awaited.bulk)
            .where('HasWorkflow', '=', 1)
            .execute(),
        );
    }
  }
  await announce(
    locked,
    await readJobs(
      locked,
      steps.flatMap((awaited) => (awaited.from === 'job' ? awaited.job : [])),
    ),
  );
}

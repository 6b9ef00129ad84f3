/** Resource control. What an operator sets wins over the feed, until it is handed back. */
import { sql } from 'kysely';
import { standingOf } from '../model/health.js';
import { loadOf, type SiteBook, type SiteLoad, type SiteState } from '../model/matching.js';
import { readSiteHealth } from './site-health.js';
import type { Database, SiteRow } from './tables.js';

export async function readSiteBook(db: Database): Promise<SiteBook> {
  const book = new Map<string, SiteLoad>();
  for (const row of await db.selectFrom('bf_Site').selectAll().execute()) {
    const maxJobs = row.MaxJobs ?? row.FeedMaxJobs ?? undefined;
    book.set(row.Site, { state: stateOf(row), maxJobs, jobs: 0, changedAt: row.ChangedAt });
  }
  const loads = await db
    .selectFrom('bf_Bulk')
    .select(['ChargedSite', sql<number | string>`sum(Size - DoneCount)`.as('jobs')])
    .where('ChargedSite', '>', '')
    .groupBy('ChargedSite')
    .$narrowType<{ ChargedSite: string }>()
    .execute();
  for (const { ChargedSite, jobs } of loads)
    book.set(ChargedSite, { state: 'normal', ...book.get(ChargedSite), jobs: Number(jobs) });
  return book;
}

/** The book as one request sees it. */
export async function siteBookFor(db: Database, request: string): Promise<SiteBook> {
  const book = new Map(await readSiteBook(db));
  for (const health of await readSiteHealth(db, request)) {
    const load = loadOf(book, health.site);
    const isOpen = load.state === 'normal' || load.state === 'draining';
    if (isOpen && standingOf(health, Date.now()) === 'paused')
      book.set(health.site, { ...load, state: 'paused' });
  }
  return book;
}

function stateOf(row: SiteRow): SiteState {
  return row.State ?? row.FeedState ?? 'normal';
}

/** `undefined` leaves a value as it is, and `null` clears it. */
export type SiteChange = Partial<Omit<SiteRow, 'Site' | 'ChangedAt'>>;

export function changeSite(db: Database, site: string, change: SiteChange): Promise<void> {
  return db.transaction().execute(async (trx) => {
    await trx.updateTable('bf_Store').set('Singleton', 1).execute();
    const blank = {
      Site: site,
      State: null,
      MaxJobs: null,
      FeedState: null,
      FeedMaxJobs: null,
      ChangedAt: Date.now(),
    };
    const before =
      (await trx.selectFrom('bf_Site').selectAll().where('Site', '=', site).executeTakeFirst()) ?? blank;
    const after: SiteRow = {
      ...before,
      ...Object.fromEntries(Object.entries(change).filter(([, value]) => value !== undefined)),
    };
    if (stateOf(after) !== stateOf(before)) after.ChangedAt = Date.now();
    await trx.replaceInto('bf_Site').values(after).execute();
  });
}

/** Says why one job waits, and since when. */
import { admit, loadOf, type SiteBook } from '../model/matching.js';
import type { Site } from '../model/site-map.js';
import { getBulk } from '../store/bulks.js';
import { elementOfJob } from '../store/elements.js';
import { readHistories, type JobHistory } from '../store/history.js';
import type { Ledger } from '../store/ledger.js';
import { sitesOwedToOthers } from '../store/placement.js';
import type { Request } from '../store/requests.js';
import { siteBookFor } from '../store/sites.js';
import type { Database } from '../store/tables.js';
import { findJob, type Job } from './jobs.js';

export interface Explanation extends Job {
  readonly block: string | null;
  /** Where its input was last known to be. */
  readonly storages: readonly string[];
  /** Where it may run. `null` is anywhere. */
  readonly sites: readonly string[] | null;
  /** `null`, like `since`, unless the job is waiting or queued. */
  readonly reason: string | null;
  /** In ISO 8601. */
  readonly since: string | null;
}

interface Wait {
  readonly reason: string;
  readonly since: number;
}

export async function explainJob(ledger: Ledger, request: Request, number: number): Promise<Explanation> {
  const { db } = ledger;
  const job = await findJob(ledger, request, number);
  const history = (await readHistories(db, request.name, [number])).get(number);
  const element = await elementOfJob(db, request.name, number);
  const bulk = history && (await getBulk(db, { request: request.name, bulk: history.job.Bulk }));
  const sites = bulk ? bulk.sites : element?.sites;
  const since = history?.attempts.at(-1)?.EndedAt ?? bulk?.createdAt ?? element?.since ?? request.createdAt;

  let wait: Wait | undefined;
  if (job.state === 'queued') {
    wait = { reason: request.queueNote ?? 'it is in the queue of the scheduler', since };
  } else if (job.state === 'waiting') {
    const atSites = sites && !bulk?.chargedSite ? await siteTrouble(db, request, sites, since) : undefined;
    const unplaced = !bulk && element?.reason !== undefined ? { reason: element.reason, since } : undefined;
    wait = unplaced ?? atSites ?? { reason: ownReason(request, history), since };
  }
  return {
    ...job,
    block: element?.block?.name ?? null,
    storages: element?.need?.input[0]?.storages ?? [],
    sites: sites ?? null,
    reason: wait?.reason ?? null,
    since: wait ? new Date(wait.since).toISOString() : null,
  };
}

async function siteTrouble(
  db: Database,
  request: Request,
  sites: readonly Site[],
  since: number,
): Promise<Wait | undefined> {
  const book = await siteBookFor(db, request.name);
  const match = admit(sites, book, { jobs: request.bulkSize });
  if (match.reason !== undefined)
    return { reason: match.reason, since: Math.max(since, lastClosing(book, sites)) };
  const owed = await sitesOwedToOthers(db, request, book);
  const rivals = match.sites.map(
    (site) => owed.has(site) && `${site} goes first to the request ${owed.get(site)}`,
  );
  return rivals.every(Boolean) ? { reason: rivals.join(', '), since } : undefined;
}

function lastClosing(book: SiteBook, sites: readonly Site[]): number {
  return Math.max(
    0,
    ...sites
      .map((site) => loadOf(book, site))
      .map(({ state, changedAt = 0 }) => (state === 'normal' ? 0 : changedAt)),
  );
}

function ownReason({ state, hold, spec, name, canary }: Request, history: JobHistory | undefined): string {
  if (state === 'paused') return `the request is paused: ${hold?.reason}`;
  const dueAt = history?.job.DueAt ?? 0;
  if (dueAt > Date.now()) return `its retry is due at ${new Date(dueAt).toISOString()}`;
  if (history?.job.State === 'undecided') return 'its workflow is deciding whether to retry';
  if (hold) return `submission waits: ${hold.reason}`;
  if (history) return 'it is being submitted';
  if (canary !== undefined) return `it is held until the ${canary} canary jobs have succeeded`;
  if (spec.release === 'manual') return `it is released by: bulkflow resources-available ${name}`;
  return `it is released in its turn, when fewer than maxQueued (${spec.maxQueued}) jobs are unfinished`;
}

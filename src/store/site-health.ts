/** How a request's attempts fare at each site. */
import type { SiteHealth } from '../model/health.js';
import type { Locked } from './requests.js';
import type { Database } from './tables.js';

export async function readSiteHealth(db: Database, request: string): Promise<SiteHealth[]> {
  const rows = await db
    .selectFrom('bf_RequestSite')
    .selectAll()
    .where('Request', '=', request)
    .orderBy('Site')
    .execute();
  return rows.map((row) => ({
    site: row.Site,
    succeeded: row.Succeeded,
    failed: row.Failed,
    recentSuccesses: row.RecentSuccesses,
    recentFailures: row.RecentFailures,
    pausedUntil: row.PausedUntil ?? undefined,
    probes: row.Probes,
  }));
}

export async function saveSiteHealth({ trx, request }: Locked, health: SiteHealth): Promise<void> {
  await trx
    .replaceInto('bf_RequestSite')
    .values({
      Request: request.name,
      Site: health.site,
      Succeeded: health.succeeded,
      Failed: health.failed,
      RecentSuccesses: health.recentSuccesses,
      RecentFailures: health.recentFailures,
      Probes: health.probes,
      PausedUntil: health.pausedUntil ?? null,
    })
    .execute();
}

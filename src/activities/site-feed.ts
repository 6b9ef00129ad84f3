import { readSiteFeed } from '../locations/site-feed.js';
import { changeSite } from '../store/sites.js';
import type { Database } from '../store/tables.js';
import type { Environment } from '../system/environment.js';

/** Gives the number of sites that the feed named, or nothing if no feed is set. */
export async function applySiteFeed(db: Database, env: Environment): Promise<number | undefined> {
  const news = await readSiteFeed(env);
  for (const { site, state, maxJobs } of news ?? []) {
    if (state !== undefined || maxJobs !== undefined)
      await changeSite(db, site, { FeedState: state, FeedMaxJobs: maxJobs });
  }
  return news?.length;
}

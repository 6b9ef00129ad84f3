/** The parts of a status that say how fast a request goes, and where. */
import { rateSince } from '../model/pace.js';
import { isFinal } from '../model/states.js';
import type { Request } from '../store/requests.js';
import { readSiteHealth } from '../store/site-health.js';
import { countLiveJobs, latestProgress } from '../store/statistics.js';
import type { Database } from '../store/tables.js';
import { jobsEnded } from '../system/figures.js';

export interface SiteCounts {
  /** `null` for jobs whose site the scheduler chooses. It is known once they end. */
  readonly site: string | null;
  /** These two count jobs. */
  readonly queued: number;
  readonly running: number;
  /** These two count attempts. */
  readonly succeeded: number;
  readonly failed: number;
  /** In ISO 8601, while the request keeps away from the site. */
  readonly pausedUntil: string | null;
}

export interface Trends {
  /** How fast jobs have ended lately, or over the whole of a request that has ended. `null` until some have. */
  readonly jobsPerSecond: number | null;
  /** By name. */
  readonly sites: readonly SiteCounts[];
}

/** Five minutes of a busy request. One whose jobs end seldom is judged over a longer time. */
const RATE_POINTS = 30;

export async function readTrends(db: Database, request: Request): Promise<Trends> {
  return { jobsPerSecond: await readRate(db, request), sites: await readSites(db, request) };
}

async function readRate(db: Database, request: Request): Promise<number | null> {
  const now = { at: request.endedAt ?? Date.now(), done: jobsEnded(request.finished) };
  const recorded = isFinal(request.state) ? [] : await latestProgress(db, request.name, RATE_POINTS);
  // The newest point may count jobs that ended after the request was read.
  const points = recorded.filter((point) => point.at <= now.at || point.done <= now.done);
  return rateSince(
    recorded.length < RATE_POINTS ? [{ at: request.createdAt, done: 0 }, ...points] : points,
    now,
  );
}

async function readSites(db: Database, { name, spec, state }: Request): Promise<SiteCounts[]> {
  const blank = { queued: 0, running: 0, succeeded: 0, failed: 0, pausedUntil: null };
  const rows = new Map<string | null, SiteCounts>();
  for (const { site, succeeded, failed, pausedUntil = 0 } of await readSiteHealth(db, name)) {
    const until = pausedUntil > Date.now() && !isFinal(state) ? new Date(pausedUntil).toISOString() : null;
    rows.set(site, { site, ...blank, succeeded, failed, pausedUntil: until });
  }
  // An attempt that names no site is recorded under its scheduler's name.
  const unrouted = [...rows.keys()].every((site) => site === spec.scheduler) ? spec.scheduler : null;
  for (const { sites, phase, jobs } of await countLiveJobs(db, name)) {
    const site = sites.length > 1 ? null : (sites[0] ?? unrouted);
    const row = rows.get(site) ?? { site, ...blank };
    const column = phase === 'running' ? 'running' : 'queued';
    rows.set(site, { ...row, [column]: row[column] + jobs });
  }
  return [...rows.values()].toSorted(({ site: a }, { site: b }) =>
    a === null || (b !== null && a > b) ? 1 : -1,
  );
}

/** When a request, or one of its sites, fails too often to go on. */

export interface RecentEnds {
  readonly successes: number;
  readonly failures: number;
  /** Those that have used up their attempts. */
  readonly failedJobs: number;
}

const FAILED_JOBS_TO_PAUSE = 50;
/** For retries that wait behind a long queue. Far higher, since a first failure proves little. */
const FAILURES_TO_PAUSE = 1000;
const FAILURES_PER_SUCCESS = 19;
/** With fewer jobs left, ending tells the user more than pausing would save. */
const JOBS_WORTH_SAVING = 50;

export function isBurningAttempts(
  { successes, failures, failedJobs }: RecentEnds,
  jobsLeft: number,
): boolean {
  const isProven = failedJobs >= FAILED_JOBS_TO_PAUSE || failures >= FAILURES_TO_PAUSE;
  return isProven && failures > FAILURES_PER_SUCCESS * successes && jobsLeft >= JOBS_WORTH_SAVING;
}

/** How one request's attempts have fared at a site. */
export interface SiteHealth {
  readonly site: string;
  readonly succeeded: number;
  readonly failed: number;
  readonly recentSuccesses: number;
  readonly recentFailures: number;
  /** Set from when the site is found failing until it recovers. */
  readonly pausedUntil?: number;
  readonly probes: number;
}

export const JOBS_PER_PROBE = 5;
const MAX_PROBES = 3;
const FAILURES_TO_BLAME = 5;
const SUCCESSES_TO_TRUST = 3;
/** Past this many, the recent counts are scaled down, so that a site that turns bad is noticed. */
const RECENT_ATTEMPTS = 40;

/**
 * - `paused`: it gets no jobs, and failures there cost nothing
 * - `probing`: the pause is over, and the next few jobs go there
 * - `last-resort`: every probe failed. Jobs that have no other site run there at their own cost, and so end.
 */
export type Standing = 'good' | 'paused' | 'probing' | 'last-resort';

export function standingOf(health: SiteHealth | undefined, now: number): Standing {
  if (health?.pausedUntil === undefined) return 'good';
  if (now < health.pausedUntil) return 'paused';
  return health.probes < MAX_PROBES ? 'probing' : 'last-resort';
}

export function withAttempts(health: SiteHealth, successes: number, failures: number): SiteHealth {
  const [recentSuccesses, recentFailures] = [
    health.recentSuccesses + successes,
    health.recentFailures + failures,
  ];
  const share = Math.min(1, RECENT_ATTEMPTS / (recentSuccesses + recentFailures));
  const counted = {
    ...health,
    recentSuccesses: Math.round(recentSuccesses * share),
    recentFailures: Math.round(recentFailures * share),
  };
  const hasRecovered = counted.recentSuccesses > counted.recentFailures;
  return hasRecovered ? { ...counted, pausedUntil: undefined, probes: 0 } : counted;
}

/** Sites that fail most jobs while another succeeds. If all fail, the jobs are to blame. */
export function failingSites(sites: readonly SiteHealth[]): SiteHealth[] {
  const good = sites.filter(({ pausedUntil }) => pausedUntil === undefined);
  const works = ({ recentSuccesses, recentFailures }: SiteHealth): boolean =>
    recentSuccesses >= SUCCESSES_TO_TRUST && recentSuccesses > 2 * recentFailures;
  const fails = ({ recentSuccesses, recentFailures }: SiteHealth): boolean =>
    recentFailures >= FAILURES_TO_BLAME && recentFailures > recentSuccesses;
  return good.some(works) ? good.filter(fails) : [];
}

/** A probe is judged on its own jobs. Should it fail, the next pause is twice as long. */
export function afterProbe(health: SiteHealth, pauseMs: number, now: number): SiteHealth {
  const probes = health.probes + 1;
  return {
    ...health,
    probes,
    recentSuccesses: 0,
    recentFailures: 0,
    pausedUntil: now + pauseMs * 2 ** probes,
  };
}

/** Narrows the sites that could take some attempts: to one that awaits its probe, or else to the most promising. */
export function chooseSites<Name extends string>(
  open: readonly Name[],
  standing: (site: Name) => Standing,
  justFailed: string | null,
): readonly Name[] {
  const probed = open.find((site) => standing(site) === 'probing');
  if (probed !== undefined) return [probed];
  const good = open.filter((site) => standing(site) === 'good');
  return [good.filter((site) => site !== justFailed), good].find((sites) => sites.length > 0) ?? open;
}

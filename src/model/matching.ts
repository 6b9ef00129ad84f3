/** Where a job may run: input ∩ parents ∩ pile-up ∩ whitelist − blacklist ∩ usable sites. */
import { isTape, type Site, type SiteMap, type SiteRoute } from './site-map.js';
import type { SitePolicy } from './spec.js';

/** Where a block is, in the catalogue's own words. A plain file with no storage has none, and restricts nothing. */
export interface Location {
  readonly storages: readonly string[];
  readonly incomplete: readonly string[];
}

/** The locations of all that a job reads. */
export type Need = Readonly<Record<'input' | 'parents' | 'pileup', readonly Location[]>>;

export type Match =
  | { readonly sites: readonly Site[]; readonly reason?: undefined }
  | { readonly sites: readonly []; readonly reason: string };

const nowhere = (reason: string): Match => ({ sites: [], reason });

export function sitesHolding({ storages, incomplete }: Location, map: SiteMap): Match {
  const sites = [...new Set(storages.flatMap((storage) => map.sitesReading(storage)))].toSorted();
  if (sites.length > 0) return { sites };
  const tape = storages.filter((storage) => map.nodesOf(storage).every(isTape));
  const unmapped = storages.filter((storage) => !tape.includes(storage));
  if (unmapped.length > 0) return nowhere(`its storage ${unmapped.join(', ')} is not in the site map`);
  const partial = incomplete.length > 0 ? `; the copy at ${incomplete.join(', ')} is incomplete` : '';
  return nowhere(
    tape.length > 0 ? `it is on tape only, at ${tape.join(', ')}${partial}` : `it is nowhere${partial}`,
  );
}

/** `*` stands for any text. Letter case is ignored. */
export function matchesPattern(site: string, pattern: string): boolean {
  const name = site.toLowerCase();
  const [first = '', ...middle] = pattern.toLowerCase().split('*');
  const last = middle.pop();
  if (last === undefined) return name === first;
  // The earliest place for each part is the best, so nothing is tried twice, as a regular expression would.
  let position = first.length;
  for (const part of middle) {
    const found = name.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return name.startsWith(first) && name.slice(position).endsWith(last);
}

const DATA = { input: 'the input', parents: 'a parent block', pileup: 'the pile-up' } as const;

/** All of the match that does not change from minute to minute. `admit` does the rest. */
export function eligibleSites(
  need: Need,
  policy: Pick<SitePolicy, 'whitelist' | 'blacklist' | 'trust'>,
  map: SiteMap,
  unreachable: (route: SiteRoute) => string | undefined,
): Match {
  let sites = map.sites;
  for (const kind of policy.trust ? (['pileup'] as const) : (['input', 'parents', 'pileup'] as const)) {
    for (const location of need[kind]) {
      const held = sitesHolding(location, map);
      if (held.reason !== undefined) return nowhere(`${DATA[kind]} cannot be read: ${held.reason}`);
      const common = sites.filter((site) => held.sites.includes(site));
      if (common.length === 0)
        return nowhere(
          `${DATA[kind]} is at ${held.sites.join(', ')}, and the other data at ${sites.join(', ')}`,
        );
      sites = common;
    }
  }

  const listed = (patterns: readonly string[], site: Site): boolean =>
    patterns.some((pattern) => matchesPattern(site, pattern));
  const problemOf = (site: Site): string | undefined =>
    unreachable(map.routes.get(site) ?? { name: site, hosts: [] });
  const filters: [keep: (site: Site) => boolean, why: (first: Site) => string | undefined][] = [
    [
      (site) => policy.whitelist.length === 0 || listed(policy.whitelist, site),
      () => 'removed by siteWhitelist',
    ],
    [(site) => !listed(policy.blacklist, site), () => 'removed by siteBlacklist'],
    [(site) => problemOf(site) === undefined, problemOf],
  ];
  for (const [keep, why] of filters) {
    const [first] = sites;
    if (first === undefined) return nowhere('the site map has no site');
    const kept = sites.filter(keep);
    if (kept.length === 0)
      return nowhere(`no site is left of ${sites.slice(0, 10).join(', ')}: ${why(first)}`);
    sites = kept;
  }
  return { sites };
}

export const SITE_STATES = ['normal', 'draining', 'down', 'aborted'] as const;
export type SiteState = (typeof SITE_STATES)[number];

export interface SiteLoad {
  /** `paused` holds for one request, whose jobs have been failing there. */
  readonly state: SiteState | 'paused';
  readonly maxJobs?: number;
  /** Unfinished jobs of all requests that are charged to the site. */
  readonly jobs: number;
  readonly changedAt?: number;
}

export type SiteBook = ReadonlyMap<string, SiteLoad>;

export function loadOf(book: SiteBook, site: string): SiteLoad {
  return book.get(site) ?? { state: 'normal', jobs: 0 };
}

export function roomAt(book: SiteBook, site: Site): number {
  const { maxJobs = Infinity, jobs } = loadOf(book, site);
  return maxJobs - jobs;
}

/** A full site is refilled a quarter at a time, or bulks would shrink to single jobs. */
const REFILL_SHARE = 0.25;

/**
 * The eligible sites that can take jobs now. The first is the one to charge: the site that a bulk already
 * holds its place at, or else the least loaded. A draining site finishes what it has, if no other can.
 */
export function admit(
  eligible: readonly Site[],
  book: SiteBook,
  wanted: { readonly jobs: number; readonly held?: Site },
): Match {
  const hasRoom = (site: Site): boolean =>
    roomAt(book, site) >=
    Math.max(1, Math.min(wanted.jobs, (loadOf(book, site).maxJobs ?? 0) * REFILL_SHARE));
  const rank = (site: Site): number => (site === wanted.held ? -1 : loadOf(book, site).jobs);
  const open = eligible.filter(
    (site) => loadOf(book, site).state === 'normal' && (site === wanted.held || hasRoom(site)),
  );
  if (open.length > 0) return { sites: open.toSorted((a, b) => rank(a) - rank(b)) };
  if (wanted.held && loadOf(book, wanted.held).state === 'draining') return { sites: [wanted.held] };
  const troubles = eligible.map((site) => {
    const { state, jobs, maxJobs } = loadOf(book, site);
    return `${site} is ${state === 'normal' ? `full (${jobs} of ${maxJobs} jobs)` : state}`;
  });
  return nowhere(troubles.slice(0, 10).join(', '));
}

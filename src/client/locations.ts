/** Where data is, and how sites are. */
import { resolve } from 'node:path';
import { applySiteFeed } from '../activities/site-feed.js';
import type { Surroundings } from '../embedded/services.js';
import { dataServices, NO_CATALOGUE, NO_SITE_MAP, siteSources } from '../formats/input-spec.js';
import { datasetName } from '../formats/output-spec.js';
import { Atlas } from '../locations/atlas.js';
import { whyNoSite } from '../locations/listing.js';
import { InputError } from '../model/errors.js';
import { loadOf, SITE_STATES, sitesHolding, type SiteLoad, type SiteState } from '../model/matching.js';
import type { SiteMap } from '../model/site-map.js';
import { openRequests } from '../store/requests.js';
import { changeSite, readSiteBook } from '../store/sites.js';

export interface LocateOptions {
  /** Files to use instead of what the environment names. */
  readonly catalogue?: string;
  readonly siteMap?: string;
}

export interface BlockLocation {
  readonly block: string;
  /** Those with a complete copy, tape included. */
  readonly storages: readonly string[];
  readonly sites: readonly string[];
  /** Why `sites` is empty. */
  readonly reason: string | null;
}

export interface SiteStatus {
  readonly site: string;
  readonly state: SiteLoad['state'];
  readonly jobs: number;
  readonly maxJobs: number | null;
}

/** `auto` hands the value back to the site status feed. */
export interface SiteSettings {
  readonly state?: SiteState | 'auto';
  readonly maxJobs?: number | 'auto';
}

export async function locate(
  { env }: Surroundings,
  dataset: string,
  options: LocateOptions,
): Promise<BlockLocation[]> {
  const services = dataServices(env, { catalogue: options.catalogue && resolve(options.catalogue) });
  const sources = siteSources(env, options.siteMap && resolve(options.siteMap));
  if (!services) throw new InputError(`locate ${NO_CATALOGUE}`);
  if (!sources) throw new InputError(`locate ${NO_SITE_MAP}`);
  const problem = datasetName.safeParse(dataset).error?.issues[0]?.message;
  if (problem && services.dbs) throw new InputError(`The dataset ${problem}`);

  const atlas = new Atlas(env);
  const catalogue = atlas.catalogue(services);
  const [map, blocks] = await Promise.all([atlas.siteMap(sources), catalogue.blocks(dataset)]);
  if (blocks.length === 0)
    throw new InputError(`${services.dbs ?? services.catalogue} has no dataset ${dataset}.`);
  const locations = await catalogue.locate(blocks);
  return blocks.map(({ name: block }) => {
    const location = locations.get(block);
    if (location instanceof Error) throw location;
    if (!location)
      return {
        block,
        storages: [],
        sites: [],
        reason: 'the catalogue names no storages, so jobs read it in place',
      };
    const { sites, reason = null } = sitesHolding(location, map);
    return { block, storages: location.storages, sites, reason };
  });
}

/** The environment's map, and those of open requests. */
async function knownMaps({ env, ledger }: Surroundings, siteMap: string | undefined): Promise<SiteMap[]> {
  const atlas = new Atlas(env);
  const inUse = (await openRequests(ledger.db)).map(({ spec }) => spec.sites && spec.siteSources);
  return Promise.all(
    [siteSources(env, siteMap && resolve(siteMap)), ...inUse].flatMap((sources) =>
      sources ? [atlas.siteMap(sources)] : [],
    ),
  );
}

export async function listSites(surroundings: Surroundings, siteMap?: string): Promise<SiteStatus[]> {
  const book = await readSiteBook(surroundings.ledger.db);
  const names = new Set([
    ...(await knownMaps(surroundings, siteMap)).flatMap((map) => map.sites),
    ...book.keys(),
  ]);
  return [...names].toSorted().map((site) => {
    const { state, jobs, maxJobs = null } = loadOf(book, site);
    return { site, state, jobs, maxJobs };
  });
}

export async function setSite(
  surroundings: Surroundings,
  site: string,
  { state, maxJobs }: SiteSettings,
  siteMap?: string,
): Promise<void> {
  const { db } = surroundings.ledger;
  if (state === undefined && maxJobs === undefined)
    throw new InputError('Give a state, a number of jobs, or both.');
  if (state !== undefined && state !== 'auto' && !SITE_STATES.includes(state))
    throw new InputError(`A site's state is ${SITE_STATES.join(', ')} or auto.`);
  if (typeof maxJobs === 'number' && !(Number.isInteger(maxJobs) && maxJobs >= 0 && maxJobs < 2 ** 31))
    throw new InputError('maxJobs is a whole number, or auto.');
  const maps = await knownMaps(surroundings, siteMap);
  if (!maps.some((map) => (map.sites as string[]).includes(site)) && !(await readSiteBook(db)).has(site)) {
    throw new InputError(maps[0] ? whyNoSite(site, maps[0]) : `Setting a site ${NO_SITE_MAP}`);
  }
  await changeSite(db, site, {
    State: state === 'auto' ? null : state,
    MaxJobs: maxJobs === 'auto' ? null : maxJobs,
  });
}

export async function refreshSites({ ledger, env }: Surroundings): Promise<number> {
  const count = await applySiteFeed(ledger.db, env);
  if (count === undefined)
    throw new InputError('No site status feed is set: see BULKFLOW_MONIT_URL in the manual.');
  return count;
}

/** The parts of a spec that say what jobs read and where they may run. */
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { InputError } from '../model/errors.js';
import type { DataServices, RequestSpec, SiteSources } from '../model/spec.js';
import { homeOf, setting, type Environment } from '../system/environment.js';
import { holdsPassword } from '../system/secrets.js';
import { datasetName } from './output-spec.js';
import { NO_PASSWORD } from './spec-fields.js';
import type { Refuse, SpecValues } from './spec-schema.js';

export function urlSetting(env: Environment, name: string): string | undefined {
  const url = setting(env, name);
  if (url !== undefined && !(URL.canParse(url) && /^https?:/.test(url)))
    throw new InputError(`${name} must be an http or https address`);
  if (url !== undefined && holdsPassword(url)) throw new InputError(`${name} ${NO_PASSWORD}`);
  return url?.replace(/(?<!\/)\/+$/, '');
}

function fileSetting(env: Environment, name: string, inHome: string): string | undefined {
  const named = setting(env, name);
  return named === undefined ? [join(homeOf(env), inHome)].find((path) => existsSync(path)) : resolve(named);
}

export function siteSources(env: Environment, file?: string): SiteSources | undefined {
  const sources = {
    cric: urlSetting(env, 'BULKFLOW_CRIC_URL'),
    sitedb: urlSetting(env, 'BULKFLOW_SITEDB_URL'),
    file: file ?? fileSetting(env, 'BULKFLOW_SITE_MAP', 'sites.yaml'),
  };
  return Object.values(sources).some(Boolean) ? sources : undefined;
}

/** A catalogue file that is named wins over DBS; the home's stands in for it. */
export function dataServices(
  env: Environment,
  named: { readonly catalogue?: string; readonly dbs?: string },
): DataServices | undefined {
  if (named.catalogue !== undefined) return { catalogue: named.catalogue };
  const dbs = named.dbs ?? urlSetting(env, 'BULKFLOW_DBS_URL');
  if (dbs === undefined) {
    const catalogue = fileSetting(env, 'BULKFLOW_CATALOGUE', 'catalogue.csv');
    return catalogue === undefined ? undefined : { catalogue };
  }
  const locateBy = setting(env, 'BULKFLOW_LOCATE_BY') ?? 'replicas';
  if (locateBy !== 'replicas' && locateBy !== 'subscriptions')
    throw new InputError('BULKFLOW_LOCATE_BY must be replicas or subscriptions');
  return {
    dbs,
    locateBy,
    phedex: urlSetting(env, 'BULKFLOW_PHEDEX_URL'),
    rucio: urlSetting(env, 'BULKFLOW_RUCIO_URL'),
  };
}

export const NO_CATALOGUE = 'needs a catalogue: set BULKFLOW_DBS_URL, or name a file in BULKFLOW_CATALOGUE.';
export const NO_SITE_MAP =
  'needs a site map: name a file in siteMap or BULKFLOW_SITE_MAP, or set BULKFLOW_CRIC_URL.';

export function inputOf(
  values: SpecValues,
  env: Environment,
  directory: string,
  refuse: Refuse,
): RequestSpec['input'] {
  const { input, filesPerJob, eventsPerJob } = values;
  if (!input) return filesPerJob === undefined ? undefined : refuse('filesPerJob', 'needs input beside it.');
  for (const key of ['jobs', 'events'] as const) {
    if (values[key] !== undefined)
      refuse(key, 'cannot be given together with input, which decides the number of jobs.');
  }
  if (filesPerJob !== undefined && eventsPerJob !== undefined)
    refuse('filesPerJob', 'cannot be given together with eventsPerJob.');
  const { dataset, files, catalogue, dbs, pileup, parents = false } = input;
  if (files ? (dataset ?? catalogue ?? dbs ?? pileup) : !(dataset ?? catalogue)) {
    refuse('input', 'must have a dataset or a catalogue, or else files alone.');
  }
  const named = { dbs, catalogue: catalogue && resolve(directory, catalogue) };
  const services: DataServices = files
    ? {}
    : (dataServices(env, named) ?? refuse('input', `a dataset ${NO_CATALOGUE}`));
  for (const name of services.dbs ? [dataset, pileup] : []) {
    const problem = datasetName.optional().safeParse(name).error?.issues[0]?.message;
    if (problem) refuse('input', `a dataset ${problem}`);
  }
  return {
    dataset,
    pileup,
    parents,
    services,
    splitting: eventsPerJob ? { eventsPerJob } : { filesPerJob: filesPerJob ?? 1 },
  };
}

/** Whether the input has storages is known only once it is listed, which is when `hasStorages` is given. */
export function sitePolicyOf(
  values: SpecValues,
  sources: SiteSources | undefined,
  refuse: Refuse,
): (hasStorages: boolean) => RequestSpec['sites'] {
  const {
    siteWhitelist: whitelist = [],
    siteBlacklist: blacklist = [],
    trustSiteLists: trust = false,
  } = values;
  if (trust && !values.input)
    refuse('trustSiteLists', 'is about reading the input from afar, and there is no input.');
  if (trust && whitelist.length === 0) refuse('trustSiteLists', 'needs siteWhitelist to say where jobs run.');
  const hasLists = whitelist.length + blacklist.length > 0;
  return (hasStorages) => {
    if (!hasLists && !hasStorages) return undefined;
    const key = hasLists ? (whitelist.length > 0 ? 'siteWhitelist' : 'siteBlacklist') : 'input';
    return sources ? { whitelist, blacklist, trust } : refuse(key, NO_SITE_MAP);
  };
}

/** site-local-config.xml: where a site's jobs put their output. */
import { existsSync } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { codeOf, InputError, messageOf } from '../model/errors.js';
import { readStorageXml, readVolume, translate } from './storage-rules.js';
import { attribute, descendants, readXml, type XmlElement } from './xml.js';

export interface StageOutMethod {
  /** As written, such as xrdcp, gfal2, srmv2 or cp. */
  readonly command: string;
  /** The PNN or RSE, or else the se-name. */
  readonly storage: string | undefined;
  /** Undefined if no rule matches, or there is no storage file. Throws if that file lacks the volume or a protocol. */
  pfnOf(lfn: string): string | undefined;
}

export interface SiteConfig {
  readonly site: string;
  readonly subsite?: string;
  /** In the order to try. */
  readonly methods: readonly StageOutMethod[];
}

const CONFIG_NAME = 'site-local-config.xml';
const DEFAULT_COMMAND = 'gfal2';

/** A tree holds sites, which hold subsites, which hold JobConfig. */
const TREE_DEPTH = 3;

export async function readSiteConfig(file: string): Promise<SiteConfig> {
  const root = await readXml(file, 'site-local-config');
  const [element] = descendants(root, 'site');
  const site = element && attribute(element, 'name');
  if (!element || !site) throw new InputError(`${file}: no site element with a name`);
  const subsite = valueOf(element, 'subsite', 'name');

  // The folder is often reached through the link `local`, and a subsite's parent lies behind the link.
  const holder = await realpath(dirname(file));
  const ownFolder = basename(holder) === 'JobConfig' ? dirname(holder) : holder;
  const siteFolder = subsite ? dirname(ownFolder) : ownFolder;

  const listed = descendants(element, 'stage-out').flatMap((list) => descendants(list, 'method'));
  const sections = ['local-stage-out', 'fallback-stage-out']
    .flatMap((name) => descendants(element, name))
    .filter((section) => section.children.length > 0);
  const methods =
    listed.length > 0
      ? listed.map((method) => newStyleMethod(method, site, siteFolder))
      : sections.map((section) => oldStyleMethod(section, [ownFolder, siteFolder]));
  return { site, subsite, methods: await Promise.all(methods) };
}

async function newStyleMethod(
  method: XmlElement,
  ownSite: string,
  siteFolder: string,
): Promise<StageOutMethod> {
  const site = attribute(method, 'site') || ownSite;
  const folder = site === ownSite ? siteFolder : join(dirname(siteFolder), site);
  const [file, name] = [join(folder, 'storage.json'), attribute(method, 'volume') ?? ''];
  const volume = await readVolume(file, site, name);
  const protocol = attribute(method, 'protocol') ?? '';
  return {
    command: attribute(method, 'command') || DEFAULT_COMMAND,
    storage: volume?.rse,
    pfnOf(lfn) {
      if (!volume && existsSync(file)) throw new InputError(`${file}: ${site} has no volume ${name}.`);
      return volume && translate(volume.rules, protocol, lfn);
    },
  };
}

async function oldStyleMethod(section: XmlElement, folders: readonly string[]): Promise<StageOutMethod> {
  const prefix = valueOf(section, 'lfn-prefix');
  return {
    command: valueOf(section, 'command') ?? DEFAULT_COMMAND,
    storage: valueOf(section, 'phedex-node') ?? valueOf(section, 'se-name'),
    pfnOf: prefix
      ? (lfn) => prefix + lfn
      : await readCatalog(valueOf(section, 'catalog', 'url') ?? '', folders),
  };
}

/** The URL names a path on the worker node, so the site's own copy comes first. */
async function readCatalog(url: string, folders: readonly string[]): Promise<StageOutMethod['pfnOf']> {
  const [path = '', query] = url.replace(/^trivialcatalog_file:/, '').split('?');
  const protocol = new URLSearchParams(query).get('protocol');
  if (!protocol) return () => undefined;
  const own = folders.map((folder) => join(folder, 'PhEDEx', 'storage.xml')).find((file) => existsSync(file));
  const rules = await readStorageXml(own ?? path);
  return (lfn) => translate(rules, protocol, lfn);
}

function valueOf(parent: XmlElement, name: string, attributeName = 'value'): string | undefined {
  const [element] = descendants(parent, name);
  return (element && attribute(element, attributeName)) || undefined;
}

/** The path is a configuration, a site's folder or a whole SITECONF tree. */
export async function findSiteConfigs(path: string): Promise<string[]> {
  const unreadable = (error: unknown): never => {
    throw new InputError(
      `${path}: ${codeOf(error) === 'ENOENT' ? 'no such file or folder' : messageOf(error)}`,
    );
  };
  if (!(await stat(path).catch(unreadable)).isDirectory()) return [path];
  const found = await configsUnder(path, TREE_DEPTH).catch(unreadable);
  if (found.length === 0) throw new InputError(`${path}: holds no ${CONFIG_NAME}`);
  return found.sort();
}

async function configsUnder(folder: string, depth: number): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true });
  const found = entries.map(async (entry) => {
    const path = join(folder, entry.name);
    if (entry.name === CONFIG_NAME) return [path];
    // `local` is a second name for one of the sites.
    if (depth === 0 || entry.name.startsWith('.') || (entry.name === 'local' && entry.isSymbolicLink()))
      return [];
    const target = await stat(path).catch(() => undefined);
    return target?.isDirectory() ? configsUnder(path, depth - 1) : [];
  });
  return (await Promise.all(found)).flat();
}

/** The site map from SiteDB v2 or its successor CRIC, which answer in the same form. */
import { z } from 'zod';
import { groupBy } from '../model/collections.js';
import type { Site, SiteTables, StorageHost, StorageNode } from '../model/site-map.js';
import type { SiteSources } from '../model/spec.js';
import { json, type HttpService } from './http.js';

/** An empty table is a fault of the service, and must not take every site away. */
const tableSchema = z.object({
  desc: z.object({ columns: z.array(z.string()) }),
  result: z.array(z.array(z.unknown())).min(1),
});

function cricUrl(base: string, preset: string): string {
  return `${base.includes('/api/') ? base : `${base}/api/cms/site/query`}/?json&preset=${preset}&rcsite_state=ANY`;
}

/** CRIC has no hosts, so with both services set they come from SiteDB. */
export async function fetchSiteTables({ cric, sitedb }: SiteSources, http: HttpService): Promise<SiteTables> {
  function table<Column extends string>(
    url: string,
    columns: readonly Column[],
  ): Promise<Record<Column, string>[]> {
    const row = z.record(z.enum(columns), z.string());
    return http.call({
      url,
      read(reply) {
        const { desc, result } = json(tableSchema)(reply);
        return result.map((cells) =>
          row.parse(Object.fromEntries(columns.map((name) => [name, cells[desc.columns.indexOf(name)]]))),
        );
      },
    });
  }
  const main = (name: string): string => (cric ? cricUrl(cric, name) : `${sitedb}/${name}`);
  const ALIAS = ['type', 'site_name', 'alias'] as const;
  const [processing, aliases, oldAliases, resources] = await Promise.all([
    table(main('data-processing'), ['phedex_name', 'psn_name']),
    table(main('site-names'), ALIAS),
    cric && sitedb ? table(`${sitedb}/site-names`, ALIAS) : undefined,
    sitedb ? table(`${sitedb}/site-resources`, ['site_name', 'type', 'fqdn']) : [],
  ]);

  const hostsOfFacility = groupBy(
    resources.filter(({ type }) => type === 'SE'),
    (row) => row.site_name,
  );
  const hosted = (type: string): [host: StorageHost, alias: string][] =>
    (oldAliases ?? aliases)
      .filter((row) => row.type === type)
      .flatMap((row) =>
        (hostsOfFacility.get(row.site_name) ?? []).map(({ fqdn }): [StorageHost, string] => [
          fqdn as StorageHost,
          row.alias,
        ]),
      );
  const ownHosts = groupBy(hosted('psn'), ([, site]) => site);
  const names = new Set([
    ...aliases.filter(({ type }) => type === 'psn').map(({ alias }) => alias),
    ...processing.map((row) => row.psn_name),
  ]);
  return {
    // These names go into JDL and submit files.
    sites: [...names]
      .filter((name) => /^[\w.-]+$/.test(name))
      .map((name) => ({ name: name as Site, hosts: ownHosts.get(name)?.map(([host]) => host) ?? [] })),
    reads: processing.map((row) => [row.phedex_name as StorageNode, row.psn_name as Site]),
    serves: hosted('phedex').map(([host, node]) => [host, node as StorageNode]),
  };
}

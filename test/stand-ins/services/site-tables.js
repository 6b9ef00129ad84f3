// CRIC and SiteDB, which serve the same tables. The JSON is recorded; the XML and the errors are made up.
import { json, text } from './replies.js';
import { readSample } from './samples.js';

const TABLES = {
  cric: ['data-processing', 'site-names'],
  sitedb: ['data-processing', 'site-names', 'site-resources'],
};

const table = (columns, result) => ({ desc: { columns }, result });

function tablesOf(siteMap) {
  const sites = Object.entries(siteMap);
  const links = sites.flatMap(([site, nodes]) => nodes.map((node) => [node, site]));
  const aliases = sites.flatMap(([site, nodes]) => {
    // The real site_name is a free-text label, so a client must not take it for the site.
    const label = `Facility of ${site}`;
    return [['cms', label, site], ['psn', label, site], ...nodes.map((node) => ['phedex', label, node])];
  });
  return {
    'data-processing': table(['phedex_name', 'psn_name'], links),
    'site-names': table(['type', 'site_name', 'alias'], aliases),
    'site-resources': table(['site_name', 'type', 'fqdn', 'is_primary'], []),
  };
}

function xml({ desc, result }) {
  const cell = (value) => `<i>${String(value).replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</i>`;
  const array = (cells) => `<array>${cells.map(cell).join('')}</array>`;
  const content = `<desc>${array(desc.columns)}</desc><result>${result.map(array).join('')}</result>`;
  return text(`<?xml version="1.0" encoding="UTF-8"?>\n<sitedb>${content}</sitedb>`, 200, 'application/xml');
}

export function createSiteTables(samples) {
  let madeUp = samples ? undefined : tablesOf({});

  function serve(service, name, format) {
    if (!TABLES[service].includes(name)) return text('No such table', 404);
    return format(madeUp?.[name] ?? readSample(samples, service, name));
  }

  return {
    setSiteMap: (siteMap) => {
      madeUp = tablesOf(siteMap);
    },
    nodes: () => {
      const { desc, result } = madeUp?.['data-processing'] ?? readSample(samples, 'cric', 'data-processing');
      return result.map((row) => row[desc.columns.indexOf('phedex_name')]);
    },
    cric: ({ url }) => serve('cric', url.searchParams.get('preset'), json),
    sitedb: ({ url, headers }) =>
      serve(
        'sitedb',
        url.pathname.replace('/sitedb/data/prod/', ''),
        headers.accept?.includes('application/json') ? json : xml,
      ),
  };
}

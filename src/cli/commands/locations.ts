import type { Command } from 'commander';
import type { LocateOptions, SiteSettings } from '../../client.js';
import { example, plural, print, printJson, table, tell, wholeNumber, withBulkflow } from '../terminal.js';

type Options = LocateOptions & { readonly json?: true };

const SITE_MAP_FLAG = ['--site-map <file>', 'a site map, instead of BULKFLOW_SITE_MAP'] as const;

export function addLocationCommands(program: Command): void {
  program
    .command('locate')
    .description("show where a dataset's blocks are, and which sites can read them")
    .argument('<dataset>')
    .option('--catalogue <file>', 'a catalogue file, instead of DBS')
    .option(...SITE_MAP_FLAG)
    .option('--json', 'print JSON')
    .addHelpText('after', example('bulkflow locate /Cosmics/Run2011A-v1/RAW'))
    .action((dataset: string, options: Options) =>
      withBulkflow(async (bulkflow) => {
        const blocks = await bulkflow.locate(dataset, options);
        const rows = blocks.map(({ block, storages, sites, reason }) => [
          block,
          storages.join(' ') || '-',
          reason ? `none: ${reason}` : sites.join(' '),
        ]);
        await (options.json ? printJson(blocks) : print(table([['BLOCK', 'STORAGES', 'SITES'], ...rows])));
      }),
    );

  const sites = program
    .command('sites')
    .description('list sites with their states, jobs and thresholds')
    .option(...SITE_MAP_FLAG)
    .option('--json', 'print JSON')
    .addHelpText('after', example('bulkflow sites', 'bulkflow sites set T2_CH_CERN --state draining'))
    .action(({ siteMap, json }: Options) =>
      withBulkflow(async (bulkflow) => {
        const all = await bulkflow.sites({ siteMap });
        const rows = all.map(({ site, state, jobs, maxJobs }) => [site, state, jobs, maxJobs ?? '-']);
        await (json ? printJson(all) : print(table([['SITE', 'STATE', 'JOBS', 'MAX JOBS'], ...rows])));
      }),
    );

  sites
    .command('set')
    .description("set a site's state or threshold; auto hands either back to the status feed")
    .argument('<site>')
    .option('--state <state>', 'normal, draining, down, aborted or auto')
    .option('--max-jobs <count>', 'unfinished jobs at a time, or auto', (typed) =>
      typed === 'auto' ? typed : wholeNumber(typed),
    )
    .addHelpText('after', example('bulkflow sites set T2_CH_CERN --max-jobs 500'))
    .action((site: string, settings: SiteSettings) =>
      withBulkflow(async (bulkflow) => {
        await bulkflow.setSite(site, settings, sites.opts<Options>());
        tell(`${site} is set.`);
      }),
    );

  sites
    .command('refresh')
    .description('read the site status feed now; workers do so every 15 minutes')
    .addHelpText('after', example('bulkflow sites refresh'))
    .action(() =>
      withBulkflow(async (bulkflow) =>
        tell(`The feed named ${plural(await bulkflow.refreshSites(), 'site')}.`),
      ),
    );
}

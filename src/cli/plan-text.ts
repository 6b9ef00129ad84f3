import prettyMs from 'pretty-ms';
import type { Plan } from '../client.js';
import { commandLine } from '../system/shell.js';
import { plural, table } from './terminal.js';

const FILES_SHOWN = 8;

export function describePlan({
  spec,
  jobs,
  groups,
  bulks,
  sandbox,
  first,
  last,
  submission,
  notes,
}: Plan): string {
  const names = sandbox.slice(0, FILES_SHOWN).map((file) => file.name);
  const bytes = sandbox.reduce((sum, file) => sum + file.size, 0);
  const files = `${plural(sandbox.length, 'file')}, ${plural(bytes, 'byte')}: ${names.join(', ')}`;
  const release = spec.release === 'auto' ? `up to ${spec.maxQueued} jobs at a time` : 'one bulk a signal';
  const overview = table([
    ['Request', spec.name],
    ['Jobs', `${jobs}, in ${plural(bulks, 'bulk')} of up to ${spec.bulkSize}, on ${spec.scheduler}`],
    ['Release', `${spec.release}, ${release}`],
    [
      'Attempts',
      `${spec.maxAttempts}, each retry after ${prettyMs(spec.retryDelayMs)} times the failures so far`,
    ],
    ['Sandbox', sandbox.length === 0 ? 'empty' : files + (sandbox.length > FILES_SHOWN ? ', ...' : '')],
    ...(spec.input?.dataset ? [['Input', spec.input.dataset]] : []),
    ...spec.setup.map((line, nth) => [nth === 0 ? 'Set-up' : '', line]),
    ...(spec.pack > 1 ? [['Packing', `${spec.pack} jobs to a slot`]] : []),
    ...(spec.resources.container ? [['Container', spec.resources.container]] : []),
    ...(spec.stageOut
      ? [
          [
            'Stage-out',
            spec.stageOut.destinations
              .slice(0, FILES_SHOWN)
              .map(({ prefix }) => prefix)
              .join(', then '),
          ],
        ]
      : []),
    ...(spec.publication
      ? [
          [
            'Publish',
            `${Object.values(spec.publication.datasets).join(', ')} in ${[spec.publication.services.dbs, spec.publication.catalogue].filter(Boolean).join(' and ')}`,
          ],
        ]
      : []),
    ...(spec.config
      ? [['Config', `${spec.config.path}, rewritten for each job as ${spec.config.language}`]]
      : []),
  ]);
  const sent = submission ? [`The first bulk is submitted as:\n\n${submission.trimEnd()}`] : [];
  return [
    overview,
    ...(spec.sites ? [describeSites(groups)] : []),
    describeJob('First', first),
    describeJob('Last', last),
    ...sent,
    ...(notes.length > 0 ? [notes.join('\n')] : []),
  ].join('\n\n');
}

function describeJob(which: string, job: Plan['first']): string {
  const events = job.events === undefined ? '' : `, ${plural(job.events, 'event')} from ${job.firstEvent}`;
  return [
    `${which} job: ${job.jobName} (job ${job.job}, run ${job.run}, seed ${job.seed}${events})`,
    `  runs   ${commandLine(job.command)}`,
    ...(job.outputs.length > 0 ? [`  keeps  ${job.outputs.join(', ')}`] : []),
  ].join('\n');
}

/** A job that may run at two sites counts for both. */
function describeSites(groups: Plan['groups']): string {
  const perSite = new Map<string, number>();
  for (const { sites = [], jobs } of groups)
    for (const site of sites) perSite.set(site, (perSite.get(site) ?? 0) + jobs);
  const unplaced = groups.flatMap(({ jobs, reason }) => (reason ? [[jobs, `no site: ${reason}`]] : []));
  const placed = [...perSite].toSorted(([a], [b]) => a.localeCompare(b)).map(([site, jobs]) => [jobs, site]);
  return table([['JOBS', 'MAY RUN AT'], ...placed, ...unplaced]);
}

import { createReadStream, existsSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import type { Explanation, Job, JobFilter } from '../../client.js';
import { entryAt, isPlainFile } from '../../system/job-files.js';
import {
  columns,
  example,
  print,
  printJson,
  printJsonArray,
  table,
  tell,
  wholeNumber,
  withBulkflow,
} from '../terminal.js';

const HEADER = ['JOB', 'RUN', 'BULK', 'INDEX', 'STATE', 'ATTEMPTS', 'RESULT'];
const WIDTHS = [7, 7, 5, 5, 9, 8];

const CHARGES = {
  attempt: '',
  interruption: 'an interruption, which spends no attempt',
  refunded: 'refunded, since the site failed most jobs',
};

export function addJobCommands(program: Command): void {
  program
    .command('jobs')
    .description("list a request's jobs")
    .argument('<name>')
    .argument('[jobs]', 'only these, such as 3,7-12')
    .option('--state <state>', 'only those in this state')
    .option('--cause <cause>', 'only those whose last attempt had this cause')
    .option('--site <site>', 'only those whose last attempt was at this site')
    .option('--json', 'print JSON, with every attempt and output')
    .option('--csv', "print CSV, with the table's columns")
    .addHelpText('after', example('bulkflow jobs scan --state failed --csv'))
    .action(
      (
        name: string,
        jobs: string | undefined,
        { json, csv, ...filter }: JobFilter & { json?: true; csv?: true },
      ) =>
        withBulkflow((bulkflow) =>
          (json ? printJsonArray : csv ? printAsCsv : printAsTable)(bulkflow.jobs(name, { ...filter, jobs })),
        ),
    );

  program
    .command('explain')
    .description("tell one job's story, and why it waits")
    .argument('<name>')
    .argument('<job>', 'its number, counted from 0', wholeNumber)
    .option('--json', 'print JSON')
    .addHelpText('after', example('bulkflow explain skim 12'))
    .action((name: string, job: number, { json }: { json?: true }) =>
      withBulkflow(async (bulkflow) => {
        const explanation = await bulkflow.explain(name, job);
        await (json ? printJson(explanation) : print(story(explanation)));
      }),
    );

  program
    .command('logs')
    .description("print a job's standard output, then its standard error")
    .argument('<name>')
    .argument('<job>', 'its number, counted from 0', wholeNumber)
    .option('--attempt <number>', 'which attempt (default: the last)', wholeNumber)
    .addHelpText('after', example('bulkflow logs ttbar 12 --attempt 1'))
    .action((name: string, job: number, options: { attempt?: number }) =>
      withBulkflow(async (bulkflow) => {
        const { attempt, stdout, stderr } = await bulkflow.logs(name, job, options.attempt);
        if (!existsSync(stdout)) tell(`Attempt ${attempt} of job ${job} has left no logs so far.`);
        for (const file of [stdout, stderr]) {
          if (!isPlainFile(await entryAt(file))) continue;
          tell(`==> ${file} <==`);
          await pipeline(createReadStream(file), process.stdout, { end: false });
        }
      }),
    );
}

async function printAsCsv(jobs: AsyncIterable<Job>): Promise<void> {
  const { stringify } = await import('csv-stringify/sync');
  // A spreadsheet would run a cell such as =cmd(). A negative number is none.
  const asText = (cell: string): string =>
    /^[=+\-@\t\r]/.test(cell) && Number.isNaN(Number(cell)) ? `'${cell}` : cell;
  const line = (cells: unknown[]): Promise<void> =>
    print(stringify([cells], { cast: { string: asText } }), '');
  let isFirst = true;
  for await (const { job, run, seed, state, attempts, outputs, parameters = {} } of jobs) {
    if (isFirst)
      await line([
        'job',
        'run',
        'seed',
        'state',
        'attempts',
        'exitCode',
        'cause',
        'site',
        'sandbox',
        'outputs',
        ...Object.keys(parameters),
      ]);
    isFirst = false;
    const last = attempts.at(-1);
    await line([
      job,
      run,
      seed,
      state,
      attempts.length,
      last?.exitCode,
      last?.cause,
      last?.site,
      last?.sandbox,
      outputs.map(({ path }) => path).join(' '),
      ...Object.values(parameters),
    ]);
  }
}

async function printAsTable(jobs: AsyncIterable<Job>): Promise<void> {
  let isFirst = true;
  for await (const { job, run, bulk, index, state, attempts, outputs } of jobs) {
    if (isFirst) await print(columns(HEADER, WIDTHS));
    isFirst = false;
    const more = outputs.length > 1 ? ` and ${outputs.length - 1} more` : '';
    const result = outputs[0] ? outputs[0].path + more : (attempts.at(-1)?.detail ?? '');
    await print(columns([job, run, bulk ?? '-', index ?? '-', state, attempts.length, result], WIDTHS));
  }
}

function story({ name, state, reason, since, block, storages, sites, input, attempts }: Explanation): string {
  const facts = {
    Block: block,
    Files: input?.files.join(' '),
    'Stored at': storages.join(' '),
    'May run at': sites?.join(' '),
  };
  const tries = attempts.flatMap(({ attempt, site, cause, detail, sandbox, charge, decision }) => {
    const where = `at ${site}${sandbox === 1 ? '' : `, with sandbox ${sandbox}`}`;
    const sequel = [decision, charge && CHARGES[charge]].filter(Boolean).join('; ');
    return [
      [
        `Attempt ${attempt}`,
        site === null ? 'has not ended' : `${where}: ${cause ? `${cause}, ${detail}` : 'succeeded'}`,
      ],
      ...(sequel ? [['', `then: ${sequel}`]] : []),
    ];
  });
  const rows = [
    ...Object.entries(facts).flatMap(([label, value]) => (value ? [[label, value]] : [])),
    ...tries,
  ];
  return [`${name} is ${state}${reason ? ` since ${since}: ${reason}` : ''}`, table(rows)]
    .join('\n')
    .trimEnd();
}

import { createReadStream, existsSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import type { Explanation, Job } from '../../client.js';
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

export function addJobCommands(program: Command): void {
  program
    .command('jobs')
    .description("list a request's jobs")
    .argument('<name>')
    .option('--json', 'print JSON, with every attempt and output')
    .addHelpText('after', example("bulkflow jobs ttbar --json | jq -r '.[].outputs[].path'"))
    .action((name: string, { json }: { json?: true }) =>
      withBulkflow((bulkflow) => (json ? printJsonArray : printAsTable)(bulkflow.jobs(name))),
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
        for (const file of [stdout, stderr].filter(existsSync)) {
          tell(`==> ${file} <==`);
          await pipeline(createReadStream(file), process.stdout, { end: false });
        }
      }),
    );
}

async function printAsTable(jobs: AsyncIterable<Job>): Promise<void> {
  for await (const { job, run, bulk, index, state, attempts, outputs } of jobs) {
    if (job === 0) await print(columns(HEADER, WIDTHS));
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
  const tries = attempts.map(({ attempt, site, cause, detail }) => [
    `Attempt ${attempt}`,
    site === null ? 'has not ended' : `at ${site}: ${cause ? `${cause}, ${detail}` : 'succeeded'}`,
  ]);
  const rows = [
    ...Object.entries(facts).flatMap(([label, value]) => (value ? [[label, value]] : [])),
    ...tries,
  ];
  return [`${name} is ${state}${reason ? ` since ${since}: ${reason}` : ''}`, table(rows)]
    .join('\n')
    .trimEnd();
}

import { writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { Option, type Command } from 'commander';
import { InputError, type Report } from '../../client.js';
import { duration } from '../../system/figures.js';
import { describeStatus } from '../status-text.js';
import { example, print, printJson, table, withBulkflow } from '../terminal.js';

export function addReportCommand(program: Command): void {
  program
    .command('report')
    .description('sum a request up: progress, sites, run times and failures')
    .argument('<name>')
    .option('--json', 'print JSON')
    .addOption(
      new Option('--html [file]', 'write one page with charts (default: NAME.html)').conflicts('json'),
    )
    .addHelpText('after', example('bulkflow report ttbar --html'))
    .action((name: string, { json, html }: { json?: true; html?: string | true }) =>
      withBulkflow(async (bulkflow) => {
        if (html !== undefined)
          return save(resolve(html === true ? `${name}.html` : html), await bulkflow.reportHtml(name));
        const report = await bulkflow.report(name);
        await (json ? printJson(report) : print(describe(report)));
      }),
    );
}

async function save(file: string, page: string): Promise<void> {
  await writeFile(file, page).catch((error: Error) => {
    throw new InputError(`The report cannot be written to ${file}: ${error.message}`);
  });
  await print(file);
}

function describe(report: Report): string {
  const { name, scheduler, createdAt, endedAt, elapsedMs, runTimes, failures } = report;
  const facts = [
    ['Submitted', `${createdAt}, to ${scheduler}`],
    endedAt ? ['Ended', `${endedAt}, after ${duration(elapsedMs)}`] : ['Elapsed', duration(elapsedMs)],
  ];
  if (runTimes) {
    const [median, p95, total] = [runTimes.medianMs, runTimes.p95Ms, runTimes.totalMs].map(duration);
    facts.push(['Run time', `median ${median}, 95th percentile ${p95}, total ${total}`]);
  }
  const parts = [describeStatus(report), table(facts)];
  if (failures.length > 0) {
    const rows = failures.map(({ count, cause, detail }) => [count, cause ?? '', detail ?? '']);
    parts.push(
      table([['FAILED JOBS', 'CAUSE', 'DETAIL'], ...rows]),
      `See their logs with: bulkflow errors ${name}`,
    );
  }
  return parts.join('\n\n');
}

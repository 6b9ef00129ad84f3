import type { Command } from 'commander';
import type { Status } from '../../client.js';
import { followToEnd } from '../progress.js';
import { printable } from '../../system/text.js';
import { COUNTS, describeStatus } from '../status-text.js';
import { example, print, printJson, table, tell, withBulkflow } from '../terminal.js';
import { watch } from '../watch.js';

export function addStatusCommands(program: Command): void {
  program
    .command('status')
    .description('show how one request stands, or list all')
    .argument('[name]')
    .option('--json', 'print JSON')
    .addHelpText('after', example('bulkflow status ttbar'))
    .action((name: string | undefined, { json }: { json?: true }) =>
      withBulkflow(async (bulkflow) => {
        const statuses = name === undefined ? await bulkflow.statuses() : [await bulkflow.status(name)];
        if (json) await printJson(name === undefined ? statuses : statuses[0]);
        else if (name !== undefined) await print(statuses.map(describeStatus).join());
        else if (statuses.length > 0) await print(describe(statuses));
        else tell('No requests yet. Start one with: bulkflow submit');

        const outage = statuses.some(({ state }) => state === 'running') && (await bulkflow.outage());
        if (outage) tell(`These counts are not being updated. ${outage}`);
      }),
    );

  program
    .command('watch')
    .description("keep a request's status in view until it ends; Ctrl-C ends only the view")
    .argument('<name>')
    .addHelpText('after', example('bulkflow watch ttbar'))
    .action((name: string) => withBulkflow((bulkflow) => watch(bulkflow, name)));

  program
    .command('wait')
    .description('show progress until a request has ended and been cleaned up')
    .argument('<name>')
    .addHelpText('after', example('bulkflow wait ttbar && echo all succeeded'))
    .action((name: string) => withBulkflow((bulkflow) => followToEnd(bulkflow, name)));
}

function describe(statuses: readonly Status[]): string {
  const header = ['name', 'state', 'bulk size', ...COUNTS].map((title) => title.toUpperCase());
  const rows = statuses.map(({ name, state, bulkSize, counts }) => [
    name,
    state,
    bulkSize,
    ...COUNTS.map((key) => counts[key]),
  ]);
  const notes = statuses.flatMap((status) =>
    status.notes.map((note) => `${status.name}: ${printable(note)}`),
  );
  return [table([header, ...rows]), ...notes].join('\n');
}

import type { Command } from 'commander';
import { Bulkflow } from '../../client.js';
import { example, EXIT, print, printJson, table, tell, withBulkflow } from '../terminal.js';

export function addServiceCommands(program: Command): void {
  program
    .command('up')
    .description('start the embedded Temporal server and worker in the background, unless they run')
    .option('--json', 'print JSON')
    .addHelpText('after', example('bulkflow up --json'))
    .action(({ json }: { json?: true }) =>
      withBulkflow(async (bulkflow) => {
        const services = await bulkflow.up();
        const { temporalAddress, uiUrl, pids } = services;
        const rows = [
          ['Temporal', temporalAddress],
          ['Web UI', uiUrl ?? 'not set (BULKFLOW_UI_URL)'],
          ['Worker', pids.worker === null ? 'on another host' : `process ${pids.worker}`],
        ];
        await (json ? printJson(services) : print(table(rows)));
      }),
    );

  program
    .command('down')
    .description('stop the embedded services; jobs keep running')
    .addHelpText('after', example('bulkflow down'))
    .action(async () => {
      await Bulkflow.down();
      tell('The embedded services are stopped. Jobs keep running, and bulkflow up takes them up again.');
    });

  program
    .command('doctor')
    .description('check the store, Temporal, the worker, the schedulers and the grid proxy')
    .option('--scheduler <name>', 'check this one, instead of those in use or installed')
    .option('--json', 'print JSON')
    .addHelpText('after', example('bulkflow doctor --scheduler slurm'))
    .action(async ({ scheduler, json }: { scheduler?: string; json?: true }) => {
      const findings = await Bulkflow.doctor({ scheduler });
      const rows = findings.map(({ ok, part, detail }) => [ok ? 'ok' : 'FAIL', part, detail]);
      await (json ? printJson(findings) : print(table(rows)));
      if (findings.some(({ ok }) => !ok)) process.exitCode = EXIT.unavailable;
    });

  program
    .command('worker')
    .description('run one worker in the foreground')
    .addHelpText('after', example('TEMPORAL_ADDRESS=temporal:7233 bulkflow worker'))
    .action(() => withBulkflow((bulkflow) => bulkflow.work()));
}

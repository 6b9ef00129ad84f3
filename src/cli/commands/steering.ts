import type { Command } from 'commander';
import { InputError, type JobFilter, type Limits, type Repairs } from '../../client.js';
import { addRepairFlags } from '../flags.js';
import { describeCounts, follow } from '../progress.js';
import { example, plural, tell, wholeNumber, withBulkflow } from '../terminal.js';

export function addSteeringCommands(program: Command): void {
  program
    .command('set-bulk-size')
    .description('change the size of the bulks that a request releases from now on')
    .argument('<name>')
    .argument('<size>', 'from 1 to 1000', wholeNumber)
    .addHelpText('after', example('bulkflow set-bulk-size ttbar 200'))
    .action((name: string, size: number) =>
      withBulkflow(async (bulkflow) => {
        await bulkflow.setBulkSize(name, size);
        tell(`Later bulks of ${name} will hold ${plural(size, 'job')}.`);
      }),
    );

  program
    .command('set')
    .description("change a running request's limits")
    .argument('<name>')
    .option('--max-queued <count>', 'unfinished jobs at a time')
    .option('--priority <number>', 'the higher goes first at a site with a threshold')
    .addHelpText('after', example('bulkflow set ttbar --max-queued 200'))
    .action((name: string, limits: Limits) =>
      withBulkflow(async (bulkflow) => {
        if (Object.keys(limits).length === 0)
          throw new InputError('Say what to set: --max-queued or --priority.');
        await bulkflow.set(name, limits);
        tell(`That holds for the jobs of ${name} that are released from now on.`);
      }),
    );

  program
    .command('resources-available')
    .description("release a request's next bulk")
    .argument('<name>')
    .addHelpText('after', example('bulkflow resources-available ttbar'))
    .action((name: string) =>
      withBulkflow(async (bulkflow) => {
        tell(`Released ${plural(await bulkflow.resourcesAvailable(name), 'job')} of ${name}.`);
      }),
    );

  program
    .command('pause')
    .description('submit no more jobs of a request; those in the scheduler go on')
    .argument('<name>')
    .addHelpText('after', example('bulkflow pause ttbar'))
    .action((name: string) =>
      withBulkflow(async (bulkflow) => {
        await bulkflow.pause(name);
        tell(`${name} is paused. Go on with: bulkflow resume ${name}`);
      }),
    );

  addRepairFlags(program.command('resume'))
    .description('go on submitting, with other resources or a new sandbox if given')
    .argument('<name>')
    .addHelpText('after', example('bulkflow resume ttbar --queue long'))
    .action((name: string, changes: Repairs) =>
      withBulkflow(async (bulkflow) => {
        await bulkflow.resume(name, changes);
        tell(`${name} goes on.`);
      }),
    );

  program
    .command('kill')
    .description('cancel some jobs, or the whole request and then clean up; logs and outputs stay')
    .argument('<name>')
    .argument('[jobs]', 'only these, such as 3,7-12')
    .option('--state <state>', 'only those that are waiting, queued or running')
    .addHelpText('after', example('bulkflow kill ttbar', 'bulkflow kill ttbar 3,7-12'))
    .action((name: string, jobs: string | undefined, { state }: Pick<JobFilter, 'state'>) =>
      withBulkflow(async (bulkflow) => {
        if ((jobs ?? state) !== undefined) {
          tell(
            `Killing ${plural(await bulkflow.killJobs(name, { jobs, state }), 'job')} of ${name}. The others go on.`,
          );
          return;
        }
        await bulkflow.kill(name);
        const { counts } = await follow(bulkflow, name);
        tell(`${name} has ended: ${describeCounts(counts)}.`);
      }),
    );
}

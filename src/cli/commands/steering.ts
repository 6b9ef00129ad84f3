import type { Command } from 'commander';
import { UnavailableError, type ResourceInput } from '../../client.js';
import { addDirectivesFlag, addFlags, RESOURCE_FLAGS } from '../flags.js';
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

  addDirectivesFlag(addFlags(program.command('resume'), RESOURCE_FLAGS))
    .description('go on submitting, with other resources if given')
    .argument('<name>')
    .addHelpText('after', example('bulkflow resume ttbar --queue long'))
    .action((name: string, changes: ResourceInput) =>
      withBulkflow(async (bulkflow) => {
        await bulkflow.resume(name, changes);
        const outage = await bulkflow.outage();
        if (outage) throw new UnavailableError(`${name} is resumed, but cannot go on yet. ${outage}`);
        tell(`${name} goes on.`);
      }),
    );

  program
    .command('kill')
    .description("cancel a request's jobs, then clean up; logs and outputs stay")
    .argument('<name>')
    .addHelpText('after', example('bulkflow kill ttbar'))
    .action((name: string) =>
      withBulkflow(async (bulkflow) => {
        await bulkflow.kill(name);
        const { counts } = await follow(bulkflow, name);
        tell(`${name} has ended: ${describeCounts(counts)}.`);
      }),
    );
}

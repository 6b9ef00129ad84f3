#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { InputError, UnavailableError } from '../client.js';
import { addInitCommand } from './commands/init.js';
import { addJobCommands } from './commands/jobs.js';
import { addLocationCommands } from './commands/locations.js';
import { addOutputCommands } from './commands/outputs.js';
import { addRepairCommands } from './commands/repair.js';
import { addServiceCommands } from './commands/services.js';
import { addStatusCommands } from './commands/status.js';
import { addSteeringCommands } from './commands/steering.js';
import { addSubmitCommand } from './commands/submit.js';
import { addTryCommand } from './commands/try.js';
import { addReportCommand } from './commands/report.js';
import { EXIT, tell } from './terminal.js';

const { version } = createRequire(import.meta.url)('../../package.json') as { version: string };

const program = new Command('bulkflow')
  .description('Durable bulk job submission on Temporal')
  .version(version)
  .showHelpAfterError('(add --help to see how)')
  .exitOverride();
addInitCommand(program);
addSubmitCommand(program);
addTryCommand(program);
addStatusCommands(program);
addReportCommand(program);
addJobCommands(program);
addOutputCommands(program);
addRepairCommands(program);
addSteeringCommands(program);
addLocationCommands(program);
addServiceCommands(program);

// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit(EXIT.done);
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.badInput;
  } else {
    // Whatever else fails is most likely the database or the disk. Status 1 would say that a job did.
    const isExpected = error instanceof InputError || error instanceof UnavailableError;
    tell(isExpected ? error.message : `bulkflow could not go on: ${String(error)}`);
    process.exitCode = error instanceof InputError ? EXIT.badInput : EXIT.unavailable;
  }
}

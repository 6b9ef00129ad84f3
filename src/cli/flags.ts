import type { Command } from 'commander';

export const RESOURCE_FLAGS = {
  '--memory <amount>': 'for each job, such as 2GB',
  '--time <limit>': 'for each job, such as 90m',
  '--cpus <count>': 'for each job',
  '--gpus <count>': 'for each job',
  '--queue <name>': 'the partition or queue',
  '--account <name>': 'the account, accounting group or VO',
};

export function addFlags(command: Command, flags: Readonly<Record<string, string>>): Command {
  for (const [flag, description] of Object.entries(flags)) command.option(flag, description);
  return command;
}

/** A directive may begin with dashes, so it cannot be one of several values of a flag. */
export function addDirectivesFlag(command: Command): Command {
  const collect = (line: string, earlier: readonly string[] = []): string[] => [...earlier, line];
  return command.option(
    '--directives <line>',
    "a line in the scheduler's own language; may be repeated",
    collect,
  );
}

export function addRepairFlags(command: Command): Command {
  return addDirectivesFlag(addFlags(command, RESOURCE_FLAGS)).option(
    '--update-sandbox',
    'read the sandbox and the configuration again, for all that is submitted from now on',
  );
}

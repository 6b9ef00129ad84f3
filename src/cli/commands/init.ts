import { writeFile } from 'node:fs/promises';
import type { Command } from 'commander';
import { InputError } from '../../client.js';
import { example, tell } from '../terminal.js';

const STARTER = `# Paths are relative to this file. To see what it would do: bulkflow submit FILE --dry-run
name: hello

# No shell reads these words. Each job also has {job}, {jobName} and {attempt}.
command: [sh, -c, 'echo "run $1, seed $2" >result.txt', sh, '{run}', '{seed}']

# Files that each job must leave. They are kept, and the rest is removed.
outputs: [result.txt]

# How many jobs. Instead of this: events with eventsPerJob, table: scan.csv, or input: {files: ['data/*.root']}.
jobs: 10

# Jobs in one submission, up to 1000.
bulkSize: 100

# local, slurm, htcondor or glite.
scheduler: local

# sandbox: [simulate.sh, cards/]   # files that jobs need
# config: run.cfg                  # rewritten for each job
# setup: [module load root]        # shell lines to run first
# memory: 2GB
# time: 90m
# maxAttempts: 3
`;

export function addInitCommand(program: Command): void {
  program
    .command('init')
    .description('write a commented spec to start from')
    .argument('[file]', 'where', 'bulkflow.yaml')
    .addHelpText('after', example('bulkflow init && bulkflow submit bulkflow.yaml --wait'))
    .action(async (file: string) => {
      await writeFile(file, STARTER, { flag: 'wx' }).catch((error: NodeJS.ErrnoException) => {
        throw new InputError(
          error.code === 'EEXIST' ? `${file} exists. Name another file.` : `${file}: ${error.message}`,
        );
      });
      tell(`Wrote ${file}. Run it with: bulkflow submit ${file} --wait`);
    });
}

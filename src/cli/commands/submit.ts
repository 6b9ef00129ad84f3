import type { Command } from 'commander';
import { InputError, type SpecInput } from '../../client.js';
import { addDirectivesFlag, addFlags, RESOURCE_FLAGS } from '../flags.js';
import { describePlan } from '../plan-text.js';
import { followToEnd } from '../progress.js';
import { example, plural, print, printJson, tell, withBulkflow } from '../terminal.js';

type Options = SpecInput & { readonly wait?: true; readonly dryRun?: true; readonly json?: true };

const SPEC_FLAGS = {
  '--name <name>': "the request's name",
  '--jobs <count>': 'how many jobs to run',
  '--table <file>': 'one job for each row, whose columns are placeholders',
  '--events <count>': 'how many events in all, instead of --jobs',
  '--events-per-job <count>': 'how many events a job takes',
  '--files-per-job <count>': 'how many files of the input a job takes (default 1)',
  '--site-whitelist <site...>': 'run only at these sites; patterns such as T2_* work',
  '--site-blacklist <site...>': 'never run at these',
  '--trust-site-lists': 'read the input from afar',
  '--site-map <file>': 'which sites read which storages',
  '--priority <number>': 'the higher goes first at a site with a threshold (default 0)',
  '--first-run <run>': "the first job's run number (default 1)",
  '--config <file>': 'a file to rewrite for each job',
  '--sandbox <path...>': 'files and folders that jobs need',
  '--outputs <pattern...>': 'files that each job must leave',
  '--scheduler <name>': "local (default), slurm, htcondor, glite, or a module's path",
  '--slots <count>': 'local jobs at a time (default: the CPU count)',
  '--bulk-size <count>': 'jobs in one submission (default 1)',
  '--release <mode>': 'auto (default), or manual: a bulk for each resources-available',
  '--max-queued <count>': 'unfinished jobs at a time (default 5000)',
  '--max-attempts <count>': 'tries for each job (default 3)',
  '--retry-delay <duration>': 'before a retry, times the failures so far (default 10s)',
  '--job-workflows <mode>': 'which jobs get a workflow: all (default) or failed',
  '--pack <count>': 'jobs that run in turn in one slot of the scheduler (default 1)',
  '--container <image>': 'an image to run the command in',
  '--proxy': 'give jobs your grid proxy',
  ...RESOURCE_FLAGS,
};

export function addSubmitCommand(program: Command): void {
  const submit = program
    .command('submit')
    .description('start a request from a spec file, or from flags and a command')
    .usage('[SPEC] [options] [-- COMMAND...]')
    .argument('[words...]')
    .option('--wait', 'show progress until the request ends')
    .option('--dry-run', 'show the plan and start nothing')
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      example(
        'bulkflow submit ttbar.yaml --wait',
        'bulkflow submit --name toys --jobs 100 -- ./toy.sh {seed}',
      ),
    );
  addDirectivesFlag(addFlags(submit, SPEC_FLAGS));

  submit.action((words: string[], { wait, dryRun, json, ...keys }: Options) => {
    const { file, command } = splitWords(words);
    const options = { flags: { ...keys, command } };
    return withBulkflow(async (bulkflow) => {
      if (dryRun) {
        const plan = await bulkflow.plan(file ?? {}, options);
        return json ? printJson(plan) : print(describePlan(plan));
      }
      const submitted = await bulkflow.submit(file ?? {}, options);
      const { name, jobs, created, url } = submitted;
      if (!created)
        tell(`${name} was submitted before. It keeps the files it had then, and nothing new starts.`);
      if (json) await printJson(submitted);
      else
        await print(
          `${created ? 'Submitted' : 'Attached to'} ${name}: ${jobs === null ? 'its input is being split into jobs' : plural(jobs, 'job')}${url ? `\n${url}` : ''}`,
        );
      return wait && followToEnd(bulkflow, name);
    });
  });
}

/** Commander drops the `--`, which is what tells a spec file from a command. */
function splitWords(words: readonly string[]): { file?: string; command?: string[] } {
  const separator = process.argv.indexOf('--');
  const command = separator < 0 ? [] : process.argv.slice(separator + 1);
  const [file, extra] = words.slice(0, words.length - command.length);
  if (extra !== undefined)
    throw new InputError(`Give one spec file, or put -- before the command: -- ${file} ${extra}`);
  if (file === undefined && command.length === 0) {
    throw new InputError('Give a spec file, or a command: bulkflow submit --name NAME --jobs N -- COMMAND');
  }
  return { file, command: command.length > 0 ? command : undefined };
}

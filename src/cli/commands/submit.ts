import type { Command } from 'commander';
import { InputError, type SpecInput } from '../../client.js';
import { describePlan } from '../plan-text.js';
import { followToEnd } from '../progress.js';
import { addSpecFlags, splitAtCommand } from '../spec-flags.js';
import { example, plural, print, printJson, tell, withBulkflow } from '../terminal.js';

type Options = SpecInput & { readonly wait?: true; readonly dryRun?: true; readonly json?: true };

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
        'bulkflow submit workflow.xml --dry-run',
      ),
    );
  addSpecFlags(submit);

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

function splitWords(words: readonly string[]): { file?: string; command?: string[] } {
  const { before, command } = splitAtCommand(words);
  const [file, extra] = before;
  if (extra !== undefined)
    throw new InputError(`Give one spec file, or put -- before the command: -- ${file} ${extra}`);
  if (file === undefined && !command) {
    throw new InputError('Give a spec file, or a command: bulkflow submit --name NAME --jobs N -- COMMAND');
  }
  return { file, command };
}

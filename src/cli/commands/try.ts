import { once } from 'node:events';
import type { Command } from 'commander';
import { InputError, type SpecInput, type Trial, type TryTarget } from '../../client.js';
import { addSpecFlags, splitAtCommand } from '../spec-flags.js';
import { example, EXIT, plural, print, printJson, withBulkflow } from '../terminal.js';

const SPEC_FILE = /\/|\.(ya?ml|json|xml)$/i;
const NUMBER = /^\d+$/;

export function addTryCommand(program: Command): void {
  const trial = program
    .command('try')
    .description('run one job of a request or a spec here, and keep no record of it')
    .usage('(NAME | SPEC) [JOB] [options] [-- COMMAND...]')
    .argument('[words...]')
    .option('--json', "print the verdict as JSON, and all the job's output on standard error")
    .addHelpText(
      'after',
      example(
        'bulkflow try ttbar.yaml',
        'bulkflow try ttbar 17',
        'bulkflow try --name toys --jobs 100 -- ./toy.sh {seed}',
      ),
    );

  addSpecFlags(trial).action((words: string[], { json, ...keys }: SpecInput & { readonly json?: true }) => {
    const { before, command } = splitAtCommand(words);
    const { target, job } = readTarget(before, command !== undefined);
    const interruption = new AbortController();
    const { signal } = interruption;
    for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
      process.on(name, () => (signal.aborted ? process.exit(EXIT.interrupted) : interruption.abort()));
    }
    return withBulkflow(async (bulkflow) => {
      const verdict = await bulkflow.try(target, job, {
        flags: { ...keys, command },
        signal,
        async onOutput(stream, bytes) {
          const terminal = process[json ? 'stderr' : stream];
          if (!terminal.write(bytes)) await once(terminal, 'drain');
        },
      });
      await (json ? printJson(verdict) : print(describeTrial(verdict)));
      if (!verdict.succeeded) process.exitCode = signal.aborted ? EXIT.interrupted : EXIT.jobsFailed;
    });
  });
}

function readTarget(words: readonly string[], hasCommand: boolean): { target: TryTarget; job: number } {
  const isFlagsOnly = hasCommand && words.every((word) => NUMBER.test(word));
  const [what, job = '0', extra] = isFlagsOnly ? [undefined, ...words] : words;
  if ((what === undefined && !hasCommand) || !NUMBER.test(job) || extra !== undefined)
    throw new InputError(
      "Give a request's name or a spec file, then a job's number. Put -- before a command.",
    );
  const target = what === undefined || SPEC_FILE.test(what) ? { spec: what ?? {} } : { request: what };
  return { target, job: Number(job) };
}

function describeTrial({ jobName, succeeded, cause, detail, outputs, logs }: Trial): string {
  return [
    '',
    succeeded ? `${jobName} succeeded with exit code 0.` : `${jobName} failed (${cause}): ${detail}.`,
    ...outputs.map(({ path, size }) => `  output  ${path} (${plural(size, 'byte')})`),
    `  logs    ${logs}`,
  ].join('\n');
}

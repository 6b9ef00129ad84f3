import type { Command } from 'commander';
import { example, EXIT, plural, print, printJson, printJsonArray, tell, withBulkflow } from '../terminal.js';

export function addOutputCommands(program: Command): void {
  program
    .command('outputs')
    .description("list a request's accepted files, one a line")
    .argument('<name>')
    .option('-0, --null', 'end each with NUL, for xargs -0')
    .option('--json', 'print JSON, with storage, checksums, events and parents')
    .addHelpText('after', example('bulkflow outputs ttbar | xargs hadd all.root'))
    .action((name: string, options: { json?: true; null?: true }) =>
      withBulkflow(async (bulkflow) => {
        const { counts } = await bulkflow.status(name);
        if (options.json) await printJsonArray(bulkflow.outputs(name));
        else
          for await (const { path } of bulkflow.outputs(name)) await print(path, options.null ? '\0' : '\n');
        if (counts.succeeded < counts.total)
          tell(`Only ${counts.succeeded} of ${plural(counts.total, 'job')} had succeeded.`);
      }),
    );

  program
    .command('verify')
    .description(
      'check that each job has one result, the input was covered once, and files match their checksums',
    )
    .argument('<name>')
    .option('--json', 'print JSON')
    .addHelpText('after', example('bulkflow verify ttbar'))
    .action((name: string, { json }: { json?: true }) =>
      withBulkflow(async (bulkflow) => {
        const verification = await bulkflow.verify(name);
        const { ok, jobs, intactFiles, unreachableFiles, problems } = verification;
        if (json) await printJson(verification);
        else for (const problem of problems) await print(problem);
        const unchecked = unreachableFiles > 0 ? `, ${unreachableFiles} out of reach and not checked` : '';
        tell(
          `${name} ${ok ? 'is complete' : `has ${plural(problems.length, 'problem')}`}: ${plural(jobs, 'job')}, ${plural(intactFiles, 'file')} intact${unchecked}.`,
        );
        if (!ok) process.exitCode = EXIT.jobsFailed;
      }),
    );
}

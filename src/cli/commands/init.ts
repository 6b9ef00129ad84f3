import type { Command } from 'commander';
import { Bulkflow } from '../../client.js';
import { example, printJson, tell } from '../terminal.js';

export function addInitCommand(program: Command): void {
  program
    .command('init')
    .description('write a commented spec to start from')
    .argument('[file]', 'where', 'bulkflow.yaml')
    .addHelpText('after', example('bulkflow init && bulkflow submit bulkflow.yaml --wait'))
    .action(async (file: string) => {
      await Bulkflow.init(file);
      tell(`Wrote ${file}. Run it with: bulkflow submit ${file} --wait`);
    });

  program
    .command('schema')
    .description("print the spec's JSON Schema, for editors")
    .addHelpText('after', example('bulkflow schema >spec.schema.json'))
    .action(async () => printJson(await Bulkflow.schema()));
}

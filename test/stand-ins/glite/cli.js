// What the commands share: options, errors and the frame around their output.
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';

export const RULE = '='.repeat(74);
export const FLAG = { type: 'boolean' };
export const TEXT = { type: 'string' };
export const INPUT = { input: { ...TEXT, short: 'i' } };
export const DELEGATION = {
  'autm-delegation': { ...FLAG, short: 'a' },
  delegationid: { ...TEXT, short: 'd' },
  endpoint: { ...TEXT, short: 'e' },
};
const COMMON = { config: { ...TEXT, short: 'c' }, logfile: TEXT, debug: FLAG, noint: FLAG };

export class Refusal extends Error {
  constructor(name, detail) {
    super(detail);
    this.name = name;
  }
}

export const badOption = (detail) => new Refusal('Input Option Error', detail);
export const failed = (detail) => new Refusal('Operation failed', detail);
export const unreachable = () => failed('Unable to find any endpoint where to perform service request');

export function parseOptions(args, known) {
  let parsed;
  try {
    parsed = parseArgs({ args, options: { ...COMMON, ...known }, allowPositionals: true });
  } catch (error) {
    throw badOption(error.message);
  }
  const options = { ...parsed.values, operands: parsed.positionals };
  if (options.logfile) {
    writeFileSync(options.logfile, '');
    const notice = 'Possible Errors and Debug messages have been printed in the following file:';
    process.once('beforeExit', () =>
      console.log(`\n\t\t*** Log file created ***\n${notice}\n${resolve(options.logfile)}\n`),
    );
  }
  return options;
}

export function refuseTogether(options, name, others) {
  const other = options[name] && others.find((candidate) => options[candidate]);
  if (other) throw badOption(`The following options cannot be specified together:\n--${name}\n--${other}`);
}

export function jobIds({ input, operands }) {
  if (input && !existsSync(input)) throw badOption(`no such file: ${input}`);
  const lines = input
    ? readFileSync(input, 'utf8')
        .split('\n')
        .map((line) => line.trim())
    : operands;
  const ids = lines.filter((line) => line && !line.startsWith('#'));
  if (ids.length === 0) throw badOption('Last argument of the command must be a JobId');
  return [...new Set(ids)];
}

export function saveId(file, id) {
  appendFileSync(file, `${existsSync(file) ? '' : '###Submitted Job Ids###\n'}${id}\n`);
}

export const warn = ({ name, message }, id) => console.error(`\nWarning - ${name}: ${id}\n${message}`);

/** Refusals are only warnings as long as one id works. Returns the results of those that do. */
export function forEachId(ids, action) {
  const results = [];
  for (const id of ids) {
    try {
      results.push(action(id));
    } catch (error) {
      if (!(error instanceof Refusal) || ids.length === 1) throw error;
      warn(error, id);
    }
  }
  if (results.length === 0) throw failed('The operation failed for all the specified jobs');
  return results;
}

export function banner(command) {
  const title = ` glite-wms-job-${command} Success `;
  return title.padStart(Math.ceil((RULE.length + title.length) / 2), '=').padEnd(RULE.length, '=');
}

export function printFramed(endpoint, heading, lines) {
  console.log([`\nConnecting to the service ${endpoint}\n`, heading, '', ...lines, '', RULE].join('\n'));
}

/** With the client's blanks, which a parser has to put up with. */
export const printJson = (fields) =>
  console.log(JSON.stringify({ result: 'success', ...fields }, null, 1).replace(/\n */g, ' '));

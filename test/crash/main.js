// The crash test: npm run crash -- --kills 200 --seed 1
// A seed fixes the requests and the order of the faults. Where each fault lands also depends on timing.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import which from 'which';
import { findTemporal } from '../../dist/embedded/temporal-executable.js';
import { cacheOf } from '../../dist/system/environment.js';
import { report } from './report.js';
import { Run } from './run.js';

const { env } = process;
const hasMysql =
  existsSync(join(cacheOf(env), 'mysql/bin/mysqld')) || which.sync('micromamba', { nothrow: true });

/** Why a part is absent. A batch system is used only if it was set up for tests. */
const ABSENT = {
  slurm: !env.BULKFLOW_TEST_SLURM && 'BULKFLOW_TEST_SLURM is not set (see .ci/slurm-cluster)',
  htcondor: !env.BULKFLOW_TEST_HTCONDOR && 'BULKFLOW_TEST_HTCONDOR is not set (see .ci/htcondor-pool)',
  mysql: !hasMysql && '.ci/mysql needs micromamba',
};

function wholeNumber(text) {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

const someOf = (flag, help, all) => new Option(`${flag} <names...>`, help).choices(all).default(all);

const program = new Command('npm run crash --')
  .description('Breaks running requests in every way it knows, and checks that the promises hold.')
  .option('--kills <count>', 'go on until at least so many processes were killed', wholeNumber, 200)
  .option('--seed <number>', 'chooses the requests and the faults', wholeNumber, 1)
  .addOption(someOf('--lanes', 'the ledgers, each with a home of its own', ['sqlite', 'mysql']))
  .addOption(someOf('--schedulers', 'where jobs run', ['glite', 'local', 'slurm', 'htcondor']))
  .option('--one-step', 'start jobs as they are prepared, which must break a promise')
  .option('--keep', 'keep the folder even if all promises hold')
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse();
const { kills, seed, oneStep, keep, ...wanted } = program.opts();

function present(names) {
  for (const name of names) if (ABSENT[name]) console.log(`Left out: ${name}, because ${ABSENT[name]}`);
  const left = [...new Set(names)].filter((name) => !ABSENT[name]);
  return left.length > 0 ? left : program.error('Nothing is left to test.');
}

const [lanes, schedulers] = [wanted.lanes, wanted.schedulers].map(present);
const temporal = await findTemporal(env, console.error);
const folder = mkdtempSync(join(tmpdir(), 'bulkflow-crash-'));
console.log(`Seed ${seed}: ${schedulers.join(', ')} on ${lanes.join(' and ')}`);
console.error(`Faults are listed in ${folder}/faults.log as they happen.`);

const run = new Run({ folder, seed, killsWanted: kills, schedulers, oneStep, temporal });
// The services are detached, and would outlive this process.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => (run.isInterrupted = true));
await Promise.all(lanes.map((name) => run.play(name)));
if (run.isInterrupted) run.errors.push('The run was interrupted.');

const hasPassed = run.broken.length === 0 && run.errors.length === 0;
const failure = run.errors.length > 0 ? 'the run did not finish' : 'a promise was broken';
console.log(`\n${report(run)}\n\nVerdict: ${hasPassed ? 'every promise was kept' : failure}`);
if (hasPassed && !keep) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
else console.log(`Kept ${folder}`);
process.exitCode = hasPassed ? 0 : 1;

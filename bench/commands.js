// Times each command and its library call on a finished request of each size: node bench/commands.js [JOBS...]
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Bulkflow } from 'bulkflow';
import { execa } from 'execa';
import { numbers } from './contenders/workload.js';
import { CLI, median, secondsOf, SIMULATED, withHome } from './home.js';

const RUNS = 3;
const sizes = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [5000, 50_000];
const rows = {};

async function drain(items) {
  while (!(await items.next()).done);
}

async function note(row, column, work, runs = RUNS) {
  const seconds = [];
  for (const run of numbers(runs)) seconds.push(await secondsOf(() => work(run)));
  rows[row] = { ...rows[row], [column]: Number(median(seconds).toPrecision(2)) };
}

for (const jobs of sizes) {
  await withHome(async ({ bulkflow, env, folder }) => {
    const cli = (line) =>
      execa(process.execPath, [CLI, ...line.split(' ')], { env, cwd: folder, stdout: 'ignore' });
    async function both(row, line, call, runs) {
      await note(row, `CLI, ${jobs}`, (run) => cli(line.replace('#', run)), runs);
      await note(row, `library, ${jobs}`, call, runs);
    }
    const spec = {
      jobs,
      bulkSize: 500,
      jobWorkflows: 'failed',
      maxAttempts: 1,
      scheduler: SIMULATED,
      command: ['100'],
    };
    await bulkflow.submit({ ...spec, name: 'done' });
    await bulkflow.wait('done');
    await both('status', 'status done', () => bulkflow.status('done'));
    await both('jobs', 'jobs done --json', () => drain(bulkflow.jobs('done')));
    await both('jobs --state failed', 'jobs done --state failed', () =>
      drain(bulkflow.jobs('done', { state: 'failed' })),
    );
    for (const name of ['errors', 'report']) await both(name, `${name} done`, () => bulkflow[name]('done'));
    for (const name of ['explain', 'logs'])
      await both(name, `${name} done 7`, () => bulkflow[name]('done', 7));
    await both('outputs', 'outputs done', () => drain(bulkflow.outputs('done')));
    await both('doctor', 'doctor --scheduler local', () => Bulkflow.doctor({ env, scheduler: 'local' }));
    await both('resubmit', 'resubmit done 0', () => bulkflow.resubmit('done', { jobs: '100' }), 1);
    await bulkflow.resubmit('done', { state: 'failed' });
    await bulkflow.wait('done');
    await both('verify', 'verify done', () => bulkflow.verify('done'));
    await note('purge', `CLI, ${jobs}`, () => cli('purge done'), 1);

    const held = { jobs, release: 'manual', command: ['true'] };
    await both('submit', `submit --name cli# --jobs ${jobs} --release manual -- true`, (run) =>
      bulkflow.submit({ ...held, name: `library${run}` }),
    );
    await both('extend', 'extend cli0 --jobs 1', () => bulkflow.extend('cli0', { jobs: 1 }));
    await both('set', 'set cli0 --max-queued 9', () => bulkflow.set('cli0', { maxQueued: 9 }));
    await both('set-bulk-size', 'set-bulk-size cli0 1#', (run) => bulkflow.setBulkSize('cli0', 20 + run));
    for (const name of ['pause', 'resume']) await both(name, `${name} cli0`, () => bulkflow[name]('cli0'));
    await both('kill', 'kill cli#', (run) =>
      bulkflow.kill(`library${run}`).then(() => bulkflow.wait(`library${run}`)),
    );

    const table = join(folder, 'table.csv');
    await writeFile(
      table,
      ['mass,label', ...numbers(20 * jobs).map((row) => `${row},point ${row}`)].join('\n'),
    );
    const scan = { table, release: 'manual', command: ['echo', '{mass}'] };
    await both(
      'submit, 20 times as many rows',
      'submit --name rows --table table.csv --release manual -- echo {mass}',
      () => bulkflow.submit({ ...scan, name: 'more-rows' }),
      1,
    );
    await Bulkflow.down({ env });
    await note('cold up', `CLI, ${jobs}`, () => cli('up'), 1);
  });
}
console.table(rows);

// Times the accounting of finished jobs that each left a real job report: node bench/accounting.js JOBS REPORT...
// The jobs run while the worker is down. The time is from the worker's start until all are in the ledger.
import { readdir, stat, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Bulkflow } from 'bulkflow';
import { until, withHome } from './home.js';

const jobs = Number(process.argv[2]);
const reports = process.argv.slice(3).map((file) => resolve(file));
const sizes = await Promise.all(reports.map(async (file) => (await stat(file)).size));

await withHome(async ({ bulkflow, env }) => {
  const home = env.BULKFLOW_HOME;
  const counts = async () => (await bulkflow.status('bench')).counts;
  const script =
    'until [ -e "$0" ]; do sleep 1; done; shift $((BULKFLOW_JOB % $#)); exec cp "$1" FrameworkJobReport.xml';
  const command = ['sh', '-c', script, join(home, 'go'), ...reports];
  await bulkflow.submit({
    name: 'bench',
    command,
    jobs,
    bulkSize: 1000,
    maxQueued: jobs,
    jobWorkflows: 'failed',
    maxAttempts: 1,
  });
  await until(async () => (await counts()).waiting === 0);
  await sleep(2000);
  await Bulkflow.down({ env });
  await writeFile(join(home, 'go'), '');
  const inbox = join(home, 'requests', (await readdir(join(home, 'requests')))[0], 'inbox');
  await until(async () => (await readdir(inbox)).filter((name) => name.endsWith('.ended')).length === jobs);

  const startedAt = performance.now();
  await bulkflow.up();
  await until(async () => [await counts()].every(({ queued, running }) => queued + running === 0));
  const { succeeded } = await counts();
  const meanKiB = Math.round(sizes.reduce((sum, size) => sum + size) / sizes.length / 1024);
  console.log(
    `${jobs} reports of ${meanKiB} KiB on average, ${succeeded} of them successes: ${((performance.now() - startedAt) / 1000).toFixed(1)} s`,
  );
});

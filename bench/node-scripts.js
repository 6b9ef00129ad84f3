// What the node's scripts add to a job, from the starts of jobs that run one after another: node bench/node-scripts.js [JOBS]
import { stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { secondsOf, withHome } from './home.js';

const jobs = Number(process.argv[2] ?? 200);

const bareMs =
  (1000 * (await secondsOf(() => execa`sh -c ${`for job in $(seq ${jobs}); do /bin/true; done`}`))) / jobs;
console.log(`${bareMs.toFixed(1)} ms  /bin/true in a shell loop`);

await withHome(async ({ bulkflow }) => {
  for (const pack of [1, 50]) {
    const name = `pack${pack}`;
    await bulkflow.submit({
      name,
      jobs,
      pack,
      bulkSize: Math.min(jobs, 1000),
      slots: 1,
      jobWorkflows: 'failed',
      command: ['/bin/true'],
    });
    await bulkflow.wait(name);
    const startOf = async (job) =>
      (await stat(join(dirname((await bulkflow.logs(name, job)).stdout), 'started'))).mtimeMs;
    console.log(
      `${(((await startOf(jobs - 1)) - (await startOf(0))) / (jobs - 1)).toFixed(1)} ms  through bulkflow, pack ${pack}`,
    );
  }
});

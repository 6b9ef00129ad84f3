// Plans a made-up dataset against the stand-in services, with the services up: node bench/planning.js [BLOCKS]
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { startServices } from '../test/stand-ins/services/index.js';
import { CLI, memoryMiB, withHome } from './home.js';

const BLOCKS = Number(process.argv[2] ?? 2000);
const FILES_PER_BLOCK = 50;
const SITES = ['A', 'B', 'C', 'D', 'E'].map((letter) => `T2_XX_${letter}`);
const DATASET = '/Bench/Planning-v1/RAW';

const services = await startServices({ tls: true });
services.setSiteMap(Object.fromEntries(SITES.map((site) => [site, [site]])));
for (let block = 0; block < BLOCKS; block++) {
  const files = Array.from({ length: FILES_PER_BLOCK }, (_, file) => ({
    name: `/store/data/Bench/Planning/RAW/v1/000/${block}/${String(file).padStart(36, '0')}.root`,
    size: 2e9,
    events: 5000,
  }));
  services.addBlock({ name: `${DATASET}#${block}`, files });
  services.setReplicas(`${DATASET}#${block}`, [SITES[block % SITES.length]]);
}

async function plan({ bulkflow, env, folder, services: { pids } }) {
  const spec = {
    name: 'bench',
    command: ['sleep', '3600'],
    input: { dataset: DATASET },
    bulkSize: 500,
    jobWorkflows: 'failed',
  };
  await writeFile(join(folder, 'spec.json'), JSON.stringify(spec));
  services.requests.length = 0;

  const startedAt = performance.now();
  async function secondsUntil(isReached) {
    while (!isReached((await bulkflow.status('bench')).counts)) await sleep(200);
    return ((performance.now() - startedAt) / 1000).toFixed(1);
  }
  await execa(process.execPath, [CLI, 'submit', join(folder, 'spec.json')], { env });
  console.log(`first bulk queued: ${await secondsUntil(({ queued }) => queued > 0)} s`);
  console.log(`wholly planned: ${await secondsUntil(({ total }) => total === BLOCKS * FILES_PER_BLOCK)} s`);
  console.log(`worker's peak memory: ${await memoryMiB(pids.worker, 'VmHWM')} MiB`);
  for (const name of ['dbs', 'phedex', 'cric']) {
    console.log(`requests to ${name}: ${services.requests.filter(({ service }) => service === name).length}`);
  }
  await bulkflow.kill('bench');
  await bulkflow.wait('bench');
}

await withHome(plan, { ...services.env, BULKFLOW_RUCIO_URL: '', BULKFLOW_SITEDB_URL: '' }).finally(() =>
  services.close(),
);

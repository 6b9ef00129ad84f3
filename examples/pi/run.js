// Estimates pi with 20 jobs through the library, in a home of its own that is removed at the end.
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Bulkflow } from 'bulkflow';

const home = await mkdtemp(join(tmpdir(), 'bulkflow-example-'));
const env = { ...process.env, BULKFLOW_HOME: home };
const bulkflow = await Bulkflow.open({ env, onMessage: console.log });
const interrupted = new AbortController();
process.once('SIGINT', () => interrupted.abort());

try {
  const spec = fileURLToPath(new URL('pi.yaml', import.meta.url));
  const { name, jobs, url } = await bulkflow.submit(spec, { flags: { release: 'manual' } });
  console.log(`Submitted ${jobs} jobs: ${url}`);

  const releaseBulk = async () => console.log(`Released ${await bulkflow.resourcesAvailable(name)} jobs`);
  await releaseBulk();
  await bulkflow.setBulkSize(name, 8);
  console.log('Set the bulk size to 8');
  await releaseBulk();
  await releaseBulk();

  const { state } = await bulkflow.wait(name, { signal: interrupted.signal });
  if (state !== 'succeeded') throw new Error(`The example ended as ${state}`);

  const total = { hits: 0, darts: 0 };
  for await (const { run, bulk, seed, attempts, outputs } of bulkflow.jobs(name)) {
    const [hits, darts] = (await readFile(outputs[0].path, 'utf8')).split(' ').map(Number);
    total.hits += hits;
    total.darts += darts;
    const recovery = attempts.length > 1 ? `, recovered on attempt ${attempts.length}` : '';
    console.log(`  run ${run}, bulk ${bulk}, seed ${seed}: ${hits} hits${recovery}`);
  }
  console.log(`pi is about ${((4 * total.hits) / total.darts).toFixed(4)}, from ${total.darts} darts`);
} finally {
  await bulkflow.close();
  await Bulkflow.down({ env });
  await rm(home, { recursive: true, maxRetries: 3 });
}

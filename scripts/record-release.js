// Records what this build leaves behind, for every later release to replay and open. See docs/upgrades.md.
import { cp, mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { execa } from 'execa';
import retry from 'p-retry';
import { findTemporal } from '../dist/embedded/temporal-executable.js';
import { workflowIds } from '../dist/model/messages.js';
import { Spool } from '../dist/schedulers/local/spool.js';
import { builtFile } from '../dist/system/files.js';
import { packHome, scrubHistory } from './release/scrub.js';
import { FILES, SPECS } from './release/specs.js';

const version = process.argv[2] ?? '';
if (!/^\d+\.\d+\.\d+(-[\w.]+)?$/.test(version)) {
  console.error('Usage: node scripts/record-release.js VERSION, such as 0.1.0');
  process.exit(2);
}

// The ledger keeps this folder and PATH, so both say nothing of the machine.
const folder = '/tmp/bulkflow-release';
const home = join(folder, 'home');
const recording = join(folder, 'recording');
const env = {
  PATH: '/usr/bin:/bin',
  BULKFLOW_HOME: home,
  BULKFLOW_TEMPORAL_BIN: await findTemporal(process.env, console.error),
};

async function bulkflow(...args) {
  const options = { cwd: folder, env, extendEnv: false, timeout: 120_000 };
  const { stdout } = await execa(process.execPath, [builtFile('cli/main.js'), ...args], options);
  return stdout;
}

const json = async (...args) => JSON.parse(await bulkflow(...args, '--json'));
const submit = (name) => bulkflow('submit', `${name}.json`);

function until(what, holds) {
  const check = async () => {
    if (!(await holds())) throw new Error(`Gave up waiting until ${what}`);
  };
  return retry(check, { retries: Infinity, maxRetryTime: 60_000, minTimeout: 300, factor: 1 });
}

function hasRunningJobs() {
  const spool = new Spool(join(home, 'local'));
  return spool
    .started()
    .some((handle) =>
      [...spool.claimedSlots(handle)].some((slot) => spool.readClaim(handle, slot).state === 'running'),
    );
}

async function runRequests(temporal) {
  const handle = (id) => temporal.workflow.getHandle(id);
  const untilStarted = (id) => until(`${id} starts`, () => handle(id).describe());

  async function steer() {
    await submit('steered');
    await handle('steered').signal('resourcesAvailable');
    await handle('steered').signal('setBulkSize', 3);
    await handle('steered').signal('resourcesAvailable');
  }

  async function cancel() {
    await submit('cancelled');
    const request = 'cancelled';
    for (const job of [0, 2, 4]) await untilStarted(workflowIds.job({ request, job }));
    for (const id of [
      workflowIds.job({ request, job: 0 }),
      workflowIds.bulk({ request, bulk: 1 }),
      request,
    ]) {
      await handle(id).cancel();
      await handle(id).result();
    }
  }

  await Promise.all([submit('finished'), submit('published'), submit('in-flight'), steer(), cancel()]);
  await Promise.all(['finished', 'published', 'steered'].map((name) => handle(name).result()));
  await until('in-flight is half way', async () => {
    const { counts } = await json('status', 'in-flight');
    return counts.succeeded === 2 && counts.running === 2;
  });
}

/** Runs that took the same steps prove the same, so one of them is kept. */
async function saveHistories(temporal) {
  await mkdir(join(recording, 'histories'), { recursive: true });
  const shapes = new Set();
  for await (const { type, workflowId, runId, status } of temporal.workflow.list()) {
    const history = await temporal.workflow.getHandle(workflowId, runId).fetchHistory();
    const shape = [type, ...history.events.map((event) => event.eventType)].join();
    if (shapes.has(shape)) continue;
    shapes.add(shape);
    const name = `${shapes.size}-${type}-${status.name.toLowerCase()}.json`;
    await writeFile(join(recording, 'histories', name), scrubHistory(historyToJSON(history)));
  }
}

async function record() {
  await Promise.all([
    ...Object.entries(FILES).map(([name, text]) => writeFile(join(folder, name), text)),
    ...SPECS.map((spec) =>
      writeFile(join(folder, `${spec.name}.json`), JSON.stringify({ ...spec, env: { OUTSIDE: folder } })),
    ),
  ]);
  const connection = await Connection.connect({ address: (await json('up')).temporalAddress });
  try {
    const temporal = new Client({ connection });
    await runRequests(temporal);
    await saveHistories(temporal);
  } finally {
    await connection.close();
  }
  await Promise.all(
    ['steered', 'cancelled', 'published'].map((name) => bulkflow('purge', name, '--outputs')),
  );
  await bulkflow('down');

  // Two jobs end while the services are down, as jobs do during an upgrade.
  await writeFile(join(folder, 'gate'), '');
  await until('the last jobs end', () => !hasRunningJobs());

  const shown = { status: await json('status', 'finished'), jobs: await json('jobs', 'finished') };
  await writeFile(
    join(recording, 'finished.json'),
    JSON.stringify(shown, null, 2).replaceAll(home, '{home}') + '\n',
  );
  await packHome(home, join(recording, 'home.tar.gz'));
}

// A recording that was interrupted may have left its services up.
await mkdir(folder, { recursive: true, mode: 0o700 });
await bulkflow('down');
await rm(folder, { recursive: true });
await mkdir(folder, { mode: 0o700 });
try {
  await record();
  const release = fileURLToPath(new URL(`../test/upgrades/releases/${version}`, import.meta.url));
  await rm(release, { recursive: true, force: true });
  await cp(recording, release, { recursive: true });
  console.log(release);
} finally {
  await bulkflow('down');
  await rm(folder, { recursive: true, force: true, maxRetries: 5 });
}

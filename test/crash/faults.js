// What can befall a lane. Each fault counts itself only once it has really happened.
import * as fs from 'node:fs';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { withServicesLock } from '../../dist/embedded/state.js';
import { bringUp, progressOf } from './recovery.js';
import { sleep, until } from './tools.js';

/** Past the time-outs of a heartbeat (8 s) and of a workflow task (10 s). */
const FREEZE_MS = 13_000;
const STEP_LIMIT_MS = 5000;

export const killWorker = (lane, dice) => lane.kill(dice.pick(lane.workers()), 'a worker at a random moment');
export const killTemporal = (lane) => lane.kill(lane.service('temporal'), 'the Temporal server');

/** Of the moments given, the first that a worker reaches. By default, those that were hit least. */
export async function killAtStep(lane, dice, moments = leastHit(lane.run.hits), limitMs = STEP_LIMIT_MS) {
  const hit = await lane.trap({ signal: 'KILL', count: dice.pick([1, 1, 1, 2]), moments, limitMs });
  if (!hit) return false;
  lane.run.hits.set(hit.moment, lane.run.hits.get(hit.moment) + 1);
  lane.killed('a worker at a step');
  return true;
}

function leastHit(hits) {
  const least = Math.min(...hits.values());
  return [...hits.keys()].filter((moment) => hits.get(moment) === least);
}

const killKeeper = (lane) => lane.kill(lane.service('keeper'), 'the keeper');

async function restartMysql(lane) {
  await lane.mysql('restart');
  lane.killed('MySQL');
}

/** It freezes in the middle of a submission if one comes, since that is where waking up can do most harm. */
async function freezeWorker(lane, dice) {
  await bringUp(lane);
  const moments = dice.shuffle([...lane.run.hits.keys()].filter((moment) => moment.startsWith('submit/')));
  const hit = await lane.trap({ signal: 'STOP', moments: moments.slice(0, 10), limitMs: STEP_LIMIT_MS });
  const frozen = hit?.worker ?? dice.pick(lane.workers());
  if (!lane.signal(frozen, 'SIGSTOP')) return;
  const second = lane.workers().length < 2 ? lane.addWorker() : undefined;
  try {
    const before = await progressOf(lane);
    await sleep(FREEZE_MS);
    lane.befell('Workers frozen and woken');
    // One that froze inside a transaction keeps its locks.
    if ((await progressOf(lane))?.all !== before?.all) lane.befell('Freezes in which another worker went on');
  } finally {
    lane.signal(frozen, 'SIGCONT');
  }
  await sleep(2000);
  await lane.kill(second, 'a worker at a random moment');
}

/** `wrapper.sh` plays it at the next of these steps. */
const mishap = (name, choices) => (lane, dice) =>
  fs.writeFileSync(lane.path(name), `${dice.pick(choices).join('\n')}\n`);

const terminate = (type) => async (lane, dice) => {
  if (!lane.service('temporal')) await bringUp(lane);
  const port = lane.service('temporal')?.port;
  if (!port) return;
  const connection = Connection.lazy({ address: `127.0.0.1:${port}` });
  const { workflow } = new Client({ connection });
  async function terminateOne() {
    const ids = [];
    for await (const { workflowId } of workflow.list({
      query: `WorkflowType = '${type}' and ExecutionStatus = 'Running'`,
    }))
      ids.push(workflowId);
    if (ids.length === 0) return undefined;
    const id = dice.pick(ids);
    await workflow.getHandle(id).terminate('The crash test');
    lane.note(`terminated ${id}`);
    return id;
  }
  // The workflow may end by itself between the listing and the call.
  if (await until(STEP_LIMIT_MS, () => terminateOne().catch(() => undefined), 300))
    lane.befell(`Terminations of a ${type}`);
  await connection.close();
};

const DATABASE_FILES = ['temporal.db', 'temporal.db-wal'];

function copyDatabase(from, to) {
  fs.mkdirSync(to, { recursive: true });
  for (const name of [...DATABASE_FILES, 'temporal.db-shm']) fs.rmSync(join(to, name), { force: true });
  for (const name of DATABASE_FILES)
    if (from && fs.existsSync(join(from, name))) fs.copyFileSync(join(from, name), join(to, name));
}

/** The server stands still meanwhile, so the copy is what a power cut would leave. */
export function backUpTemporal(lane) {
  const server = lane.service('temporal');
  if (!lane.signal(server, 'SIGSTOP')) return;
  try {
    copyDatabase(lane.home, lane.path('backup'));
  } finally {
    lane.signal(server, 'SIGCONT');
  }
}

/** The lock keeps the server down until its files are replaced. */
const replaceDatabase = (backup, figure) => (lane) =>
  withServicesLock(lane.home, async () => {
    const source = backup && lane.path(backup);
    if (!fs.existsSync(join(source ?? lane.home, DATABASE_FILES[0]))) return;
    await killTemporal(lane);
    copyDatabase(source, lane.home);
    lane.befell(figure);
  });

/** Each is played once before any is played again. */
export function faultsOf(lane) {
  return [
    freezeWorker,
    killKeeper,
    mishap('hang', [['-prepare'], ['-start'], ['-query', '-fetch']]),
    mishap('lose-reply', [['-prepare'], ['-start']]),
    mishap('forget', [['-start']]),
    ...['RequestWorkflow', 'BulkJobWorkflow', 'JobWorkflow', 'TrackerWorkflow'].map(terminate),
    replaceDatabase(undefined, "Deletions of Temporal's database"),
    replaceDatabase('backup', "Roll-backs of Temporal's database"),
    ...(lane.name === 'mysql' ? [restartMysql, restartMysql] : []),
  ];
}

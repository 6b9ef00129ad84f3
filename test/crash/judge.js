// Compares the record that the jobs wrote with what bulkflow says, and with what is left over.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { execa } from 'execa';
import { glob } from 'tinyglobby';
import { Bulkflow } from '../../dist/client.js';
import { groupBy } from '../../dist/model/collections.js';
import { submissions } from '../stand-ins/glite/inspect.js';
import { ACTIVE } from '../stand-ins/glite/store.js';
import { linesOf, until } from './tools.js';

export const PROMISES = {
  ends: 'Every job ends',
  once: 'No attempt runs twice',
  result: 'One accepted result each, made by the accepted attempt',
  early: 'No tarball goes early',
  tarball: 'No tarball is left behind',
  scheduler: 'Nothing is left in a scheduler',
};

function readRecord(lane) {
  return linesOf(lane.path('record')).map((line) => {
    const [request, job, attempt, token, event] = line.split(' ');
    return { job: `${request} ${job}`, attempt: Number(attempt), token, event };
  });
}

/** `events` are one job's lines of the record. Yields a promise's key and how it was broken. */
export function* judgeJob({ state, attempts, outputs }, events) {
  const withEvent = (name) => events.filter(({ event }) => event === name);
  if (state !== 'succeeded') yield ['ends', `is ${state}`];
  for (const [attempt, runs] of groupBy(withEvent('began'), (run) => run.attempt)) {
    if (runs.length > 1) yield ['once', `ran attempt ${attempt} ${runs.length} times`];
  }
  for (const { attempt } of withEvent('no-tarball')) yield ['early', `ran attempt ${attempt} without it`];
  for (const { attempt, cause } of attempts) {
    if (cause === 'unpack') yield ['early', `could not unpack in attempt ${attempt}`];
  }

  const successes = withEvent('succeeded');
  const accepted = attempts.filter(({ cause }) => cause === null).map(({ attempt }) => attempt);
  if (state !== 'succeeded' && accepted.length === 0 && successes.length < 2) return;
  const [made] = successes;
  if (successes.length !== 1 || accepted.length !== 1 || accepted[0] !== made.attempt) {
    const numbers = successes.map(({ attempt }) => attempt);
    yield ['result', `succeeded in attempts [${numbers.join()}], and [${accepted.join()}] were accepted`];
  } else if (outputs.length !== 1 || !existsSync(outputs[0].path)) {
    yield ['result', `lacks its one output: ${JSON.stringify(outputs)}`];
  } else if (readFileSync(outputs[0].path, 'utf8') !== `${made.job} ${made.attempt} ${made.token}\n`) {
    yield ['result', `has an output that attempt ${made.attempt} did not write`];
  }
}

/** Slurm and HTCondor are shared, so only keys with this lane's store in them count. */
const ownKeys = async (lane, program, ...args) =>
  (await execa(program, args, { lines: true })).stdout.filter((key) =>
    key.startsWith(`bf-${lane.ledger.storeId}-`),
  );

const LEFTOVERS = {
  local: (lane) =>
    ['held', 'queue']
      .map((name) => lane.path(`home/local/${name}`))
      .flatMap((folder) => (existsSync(folder) ? readdirSync(folder) : [])),
  slurm: (lane) => ownKeys(lane, 'squeue', '--noheader', '--all', '--format=%j'),
  htcondor: (lane) => ownKeys(lane, 'condor_q', '-af', 'BulkflowKey'),
  glite: (lane) =>
    submissions(lane.path('wms'))
      .filter(({ nodes }) => nodes.some(({ state }) => ACTIVE.includes(state)))
      .map(({ id }) => id),
};

const REMOVALS = {
  slurm: (key) => execa('scancel', [`--name=${key}`], { reject: false }),
  htcondor: (key) => execa('condor_rm', ['-constraint', `BulkflowKey == "${key}"`], { reject: false }),
};

/** A run that failed must not leave its jobs in a shared queue. */
export async function clearQueues(lane) {
  for (const scheduler of lane.run.schedulers.filter((name) => name in REMOVALS))
    for (const key of new Set(await LEFTOVERS[scheduler](lane))) await REMOVALS[scheduler](key);
}

export async function judge(lane, specs) {
  const { run } = lane;
  const broke = (promise, how) => run.broken.push({ promise, how: `${lane.name}: ${how}` });
  const record = groupBy(readRecord(lane), ({ job }) => job);
  const bulkflow = await Bulkflow.open({ env: lane.env });
  try {
    for (const { name, scheduler, jobs: total } of specs) {
      const { state, notes } = await bulkflow.status(name);
      if (state !== 'succeeded') broke('ends', `the request ${name} is ${state}. ${notes.join(' ')}`);
      let listed = 0;
      for await (const job of bulkflow.jobs(name)) {
        listed++;
        const events = record.get(`${name} ${job.job}`) ?? [];
        for (const [promise, how] of judgeJob(job, events)) broke(promise, `${name} job ${job.job} ${how}`);
        for (const { cause } of job.attempts) run.count(`Attempts: ${cause ?? 'succeeded'}`);
      }
      if (listed !== total) broke('ends', `${name} has ${listed} of its ${total} jobs`);
      run.count(`Jobs on ${scheduler}`, total);
      run.count(`Requests on ${lane.name}`);
    }
  } finally {
    await bulkflow.close();
  }

  for (const path of await glob('**/bulk*.tar.gz', { cwd: lane.home })) broke('tarball', path);
  for (const scheduler of run.schedulers) {
    const left = () => LEFTOVERS[scheduler](lane);
    // A scheduler lists a job for a moment after its end.
    await until(10_000, async () => (await left()).length === 0, 500);
    for (const key of new Set(await left())) broke('scheduler', `${scheduler} still has ${key}`);
  }
}

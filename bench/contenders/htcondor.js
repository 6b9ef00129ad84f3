// HTCondor itself and DAGMan, and the race to fill the queue.
import assert from 'node:assert/strict';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { glob } from 'tinyglobby';
import { CLI, secondsOf, until, withFolder, withHome } from '../home.js';
import { numbers, withWorkload } from './workload.js';

const QUEUED_JOBS = 5000;
/** Jobs that match no machine, so that filling the queue is all that is timed. */
const PARKED = ['requirements = false', 'My.BenchParked = true'];

const write = (folder, name, lines) => writeFile(join(folder, name), `${lines.join('\n')}\n`);

async function submitDag(folder, jobs, commands, isTuned) {
  await write(folder, 'node.sub', [...commands, 'queue']);
  await write(folder, 'tuned.conf', [
    'DAGMAN_MAX_SUBMITS_PER_INTERVAL = 1000',
    'DAGMAN_USER_LOG_SCAN_INTERVAL = 1',
  ]);
  const nodes = numbers(jobs).flatMap((job) => [`JOB n${job} node.sub`, `VARS n${job} job="${job}"`]);
  await write(folder, 'all.dag', [...(isTuned ? ['CONFIG tuned.conf'] : []), ...nodes, 'RETRY ALL_NODES 2']);
  return () =>
    execa('condor_submit_dag', [...(isTuned ? ['-maxidle', '100000'] : []), 'all.dag'], { cwd: folder });
}

/** Reads event logs, since asking the queue again and again would slow it. */
async function countEvents(folder, pattern, code) {
  const logs = await Promise.all(
    (await glob(pattern, { cwd: folder })).map((log) => readFile(join(folder, log), 'utf8')),
  );
  return logs.join('').match(new RegExp(`^${code} `, 'gm'))?.length ?? 0;
}

export const bareRetries = (jobs) =>
  withWorkload({ jobs }, async ({ folder, script }) => {
    await write(folder, 'all.sub', [
      `executable = ${script}`,
      'arguments = $(ProcId)',
      'max_retries = 2',
      'log = all.log',
      `queue ${jobs}`,
    ]);
    return secondsOf(async () => {
      await execa('condor_submit', ['all.sub'], { cwd: folder });
      await until(async () => (await countEvents(folder, 'all.log', '005')) >= jobs);
    });
  });

export const dagmanRetries = (jobs, isTuned) =>
  withWorkload({ jobs }, async ({ folder, script }) => {
    const submit = await submitDag(folder, jobs, [`executable = ${script}`, 'arguments = $(job)'], isTuned);
    return secondsOf(async () => {
      await submit();
      await until(async () => (await countEvents(folder, 'all.dag.dagman.log', '005')) > 0);
    });
  });

async function timeFilling(fill) {
  try {
    const seconds = await secondsOf(fill);
    const idle = await execa({
      lines: true,
    })`condor_q -constraint ${'BenchParked && JobStatus == 1'} -af ProcId`;
    assert.equal(idle.stdout.length, QUEUED_JOBS);
    return seconds;
  } finally {
    await execa({ reject: false })`condor_rm -constraint BenchParked`;
  }
}

async function untilQueueIsEmpty(seconds) {
  await until(async () => (await execa`condor_q -af ProcId`).stdout === '', 1000);
  return seconds;
}

const PARKED_JOB = ['executable = /bin/true', 'log = all.log', ...PARKED];

export const bareFilling = () =>
  withFolder(async (folder) => {
    await write(folder, 'all.sub', [...PARKED_JOB, `queue ${QUEUED_JOBS}`]);
    return untilQueueIsEmpty(await timeFilling(() => execa('condor_submit', ['all.sub'], { cwd: folder })));
  });

export const dagmanFilling = () =>
  withFolder(async (folder) => {
    const submit = await submitDag(folder, QUEUED_JOBS, PARKED_JOB, true);
    let cluster;
    const seconds = await timeFilling(async () => {
      [, cluster] = /submitted to cluster (\d+)/.exec((await submit()).stdout);
      await until(async () => (await countEvents(folder, 'all.log', '000')) >= QUEUED_JOBS);
    }).finally(() => cluster && execa`condor_rm ${cluster}`);
    return untilQueueIsEmpty(seconds);
  });

/** Until the last job has been released from the hold that it was prepared in. */
export async function bulkflowFilling() {
  const seconds = await withHome(({ env, folder }) =>
    timeFilling(async () => {
      const flags =
        `--name fill --jobs ${QUEUED_JOBS} --bulk-size 500 --retry-delay 1h --scheduler htcondor`.split(' ');
      await execa(
        process.execPath,
        [CLI, 'submit', ...flags, ...PARKED.flatMap((line) => ['--directives', line]), '--', 'true'],
        { env },
      );
      await until(
        async () => (await countEvents(folder, 'home/requests/*/cache/**/events.log', '013')) >= QUEUED_JOBS,
      );
    }),
  );
  return untilQueueIsEmpty(seconds);
}

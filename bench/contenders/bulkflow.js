// Each run has a new home with its services up, and is timed from the command to the end of cleanup.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { createConnection } from 'mysql2/promise';
import { CLI, secondsOf, SIMULATED, withHome } from '../home.js';
import { SLOTS, withWorkload } from './workload.js';

function timeRequest({ env, folder }, flags, command) {
  const args = [
    'submit',
    '--name',
    'bench',
    '--bulk-size',
    500,
    '--retry-delay',
    0,
    '--wait',
    ...flags,
    '--',
    ...command,
  ];
  return secondsOf(() => execa(process.execPath, [CLI, ...args.map(String)], { env, cwd: folder }));
}

export const retries = (jobs, scheduler, ...flags) =>
  withWorkload({ jobs }, ({ script }) =>
    withHome((home) =>
      timeRequest(
        home,
        ['--jobs', jobs, '--scheduler', scheduler, '--slots', SLOTS, ...flags],
        [script, '{job}'],
      ),
    ),
  );

/** Every hundredth job fails once. */
export const simulated = (jobs, flags = [], settings = {}) =>
  withHome(async (home) => {
    const seconds = await timeRequest(home, ['--jobs', jobs, '--scheduler', SIMULATED, ...flags], [100]);
    let attempts = 0;
    for await (const job of home.bulkflow.jobs('bench', { state: 'succeeded' }))
      attempts += job.attempts.length;
    assert.equal(attempts, jobs + Math.ceil(jobs / 100));
    return seconds;
  }, settings);

export async function onMysql(run) {
  const server = process.env.BULKFLOW_TEST_MYSQL_URL;
  const name = `bulkflow_bench_${randomBytes(4).toString('hex')}`;
  const connection = await createConnection({ uri: server, allowPublicKeyRetrieval: true });
  await connection.query(`create database ${name}`);
  try {
    return await run({ BULKFLOW_DATABASE_URL: new URL(name, server).href });
  } finally {
    await connection.query(`drop database ${name}`).finally(() => connection.end());
  }
}

/** The sandbox is 100 MB that do not compress. */
export const largeSandbox = (bulks) =>
  withHome(async (home) => {
    await writeFile(join(home.folder, 'noise'), randomBytes(100e6));
    const flags = [
      '--jobs',
      2 * bulks,
      '--bulk-size',
      2,
      '--sandbox',
      'noise',
      '--job-workflows',
      'failed',
      '--scheduler',
      SIMULATED,
    ];
    return timeRequest(home, flags, [1e9]);
  });

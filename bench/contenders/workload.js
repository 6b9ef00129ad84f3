// The retry workload: each job is a one-line shell script, and every tenth fails its first attempt.
import assert from 'node:assert/strict';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { withFolder } from '../home.js';

export const SLOTS = 16;

/** Gives `run` a folder and the script. Afterwards the jobs' own record must show each attempt once. */
export const withWorkload = ({ jobs, retries = true }, run) =>
  withFolder(async (folder) => {
    const script = join(folder, 'job.sh');
    const line = `echo $1 >>${folder}/record; [ $(($1 % 10)) != 0 ] || [ -e ${folder}/failed-$1 ] || { : >${folder}/failed-$1; exit 1; }`;
    await writeFile(script, `#!/bin/sh\n${line}\n`, { mode: 0o755 });
    const seconds = await run({ folder, script });
    const ran = (await readFile(join(folder, 'record'), 'utf8')).trimEnd().split('\n').map(Number);
    const expected = numbers(jobs).flatMap((job) => (retries && job % 10 === 0 ? [job, job] : job));
    assert.deepEqual(
      ran.toSorted((a, b) => a - b),
      expected,
    );
    return seconds;
  });

export const numbers = (count) => [...Array(count).keys()];

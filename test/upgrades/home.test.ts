import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { extract } from 'tar';
import { beforeAll, describe, expect, test } from 'vitest';
import { findFiles } from '../support/folders.js';
import { User } from '../support/user.js';
import { releases } from './releases.js';

const read = (file: string) => readFileSync(file, 'utf8');

describe.each(releases)('the home of $version, at another path', ({ folder }) => {
  const user = new User();

  /** Each output holds its job, its attempt, a word from the sandbox and a random number. */
  const outputsOnDisk = () =>
    Object.fromEntries(findFiles(user.home, /^out\.txt$/).map((file) => [file, read(file)]));
  const authors = async (name: string) =>
    (await user.ok('outputs', name)).split('\n').map((file) => read(file).replace(/ sandbox \d+\n$/, ''));
  const exitCodes = async (name: string) =>
    (await user.json('jobs', name)).map((job) => job.attempts.map(({ exitCode }) => exitCode));
  let recordedOutputs: Record<string, string>;

  beforeAll(async () => {
    mkdirSync(user.home, { mode: 0o700 });
    await extract({ file: join(folder, 'home.tar.gz'), cwd: user.home });
    recordedOutputs = outputsOnDisk();
  });

  test('shows the finished request as that release did', async () => {
    const { status, jobs } = JSON.parse(read(join(folder, 'finished.json')), (_, value) =>
      typeof value === 'string' ? value.replace('{home}', () => user.home) : value,
    );
    const { name, state, bulkSize, counts } = status;
    expect(counts).toMatchObject({ total: 3, succeeded: 2, failed: 1 });
    expect(await user.json('status', 'finished')).toMatchObject({ name, state, bulkSize, counts });
    expect(await user.json('jobs', 'finished')).toMatchObject(jobs);
    expect(await authors('finished')).toEqual(['0.1', '1.2']);
  });

  test('runs the request in flight to its end, and no job again', async () => {
    expect(await user.counts('in-flight')).toMatchObject({ succeeded: 2, running: 2, waiting: 4 });
    await user.ok('up');
    await user.ok('wait', 'in-flight');
    // Jobs 2 and 3 ended while the services were down, and 3 failed.
    expect(await exitCodes('in-flight')).toEqual([[0], [0], [0], [7, 0], [0], [0], [0], [0]]);
    expect(await authors('in-flight')).toEqual(['0.1', '1.1', '2.1', '3.2', '4.1', '5.1', '6.1', '7.1']);
    expect(Object.keys(recordedOutputs)).toHaveLength(5);
    expect(outputsOnDisk()).toMatchObject(recordedOutputs);
    expect(user.tarballs('in-flight')).toEqual([]);
  });

  test("resubmits the finished request's failed job", async () => {
    await user.ok('resubmit', 'finished', '--failed');
    await user.ok('wait', 'finished');
    expect(await authors('finished')).toEqual(['0.1', '1.2', '2.3']);
    expect(await user.json('verify', 'finished')).toMatchObject({ ok: true, intactFiles: 3 });
  });
});

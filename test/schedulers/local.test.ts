import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { findFiles } from '../support/folders.js';
import { record, sh, User } from '../support/user.js';
import { describeContract } from './contract.js';
import { IMPATIENT } from './requests.js';

describe('local', () => {
  const user = new User();
  describeContract({
    scheduler: 'local',
    user,
    leftovers: async () => findFiles(join(user.home, 'local'), /^ticket/).length,
  });

  test('when a packed slot dies, jobs that had not started spend no attempt', async () => {
    const command = sh(record('ran'), '[ {job}.{attempt} != 1.1 ] || kill -9 0');
    await user.ok('submit', user.spec({ name: 'pack', command, jobs: 4, bulkSize: 4, pack: 4 }), '--wait');
    expect(await user.causes('pack')).toEqual([[null], ['lost', null], [null], [null]]);
    expect(user.lines('ran')).toEqual(['0.1', '1.1', '1.2', '2.1', '3.1']);
  });

  test('a request that needs a proxy waits for one, and its jobs get a copy', async () => {
    user.spec({ name: 'files' }, { 'my-proxy': 'certificate' });
    user.wrap(
      'voms-proxy-info',
      'case $1 in -path) echo "$OUTSIDE/my-proxy";; *) [ -e "$OUTSIDE/renewed" ] && echo 40000 || echo 60;; esac; exit',
    );
    await user.ok(
      'submit',
      user.spec({ name: 'proxy', command: sh('cat "$X509_USER_PROXY"'), jobs: 1, proxy: true }),
    );
    await expect.poll(() => user.notes('proxy')).toMatch(/proxy has less than 1h left/);
    user.touch('renewed');
    await user.ok('wait', 'proxy');
    expect(await user.ok('logs', 'proxy', '0')).toBe('certificate');
    expect(findFiles(user.home, /^proxy\.pem$/)).toEqual([]);
  });
});

describe('the example module for PBS', () => {
  const scheduler = fileURLToPath(new URL('../../examples/pbs/pbs.mjs', import.meta.url));
  const user = new User({
    ...IMPATIENT,
    PATH: `${fileURLToPath(new URL('../stand-ins/pbs', import.meta.url))}:${process.env.PATH}`,
  });
  const jobs = (user.env.PBS_STAND_IN_HOME = join(user.folder, 'pbs'));
  describeContract({ scheduler, user, leftovers: async () => readdirSync(jobs).length });

  test('runs a request, and is refused any bulk size but 1, at submission and live', async () => {
    const file = user.spec({
      name: 'pbs',
      scheduler,
      command: sh(record('ran'), '[ {job}.{attempt} != 1.1 ]'),
      jobs: 2,
      queue: 'typo',
    });
    const refused = { exitCode: 2, stderr: expect.stringMatching(/pbs does not support bulks/) };
    expect(await user.run('submit', file, '--bulk-size', '2')).toMatchObject(refused);
    await user.ok('submit', file);
    expect(await user.run('set-bulk-size', 'pbs', '2')).toMatchObject(refused);
    await expect.poll(() => user.notes('pbs')).toMatch(/paused: qsub failed: qsub: Unknown queue/);
    await user.ok('resume', 'pbs', '--queue', 'workq');
    await user.ok('wait', 'pbs');
    expect(user.lines('ran')).toEqual(['0.1', '1.1', '1.2']);
  });

  test('a module that is no scheduler is refused', async () => {
    const file = user.spec(
      { name: 'bad', scheduler: './bad.mjs', command: ['true'], jobs: 1 },
      { 'bad.mjs': 'export default () => ({ name: "x" })' },
    );
    expect(await user.run('submit', file)).toMatchObject({
      exitCode: 2,
      stderr: expect.stringMatching(/scheduler: .*lacks prepare, start/),
    });
  });
});

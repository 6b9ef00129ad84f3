import { cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test } from 'vitest';
import { builtFile } from '../../src/system/files.js';
import { newMysqlDatabase } from '../support/databases.js';
import { describeWith, mysqlUrl } from '../support/real-parts.js';
import { record, sh, untilTouched, User } from '../support/user.js';

const asRoot = process.getuid?.() === 0 ? 'root' : undefined;

/** Two bulks, of which one is out. Job 0 fails once, after the user's go. */
async function submitHeld(user: User, name: string, more = {}) {
  const command = sh(record(name), untilTouched(`${name}.go`), '[ {job}.{attempt} != 0.1 ]');
  await user.ok(
    'submit',
    user.spec({ name, command, jobs: 4, bulkSize: 2, maxQueued: 2, slots: 2, ...more }),
  );
  await expect.poll(() => user.lines(name)).toHaveLength(2);
}

async function expectCleanEnd(user: User, name: string) {
  user.touch(`${name}.go`);
  await user.ok('wait', name);
  expect(user.lines(name)).toEqual(['0.1', '0.2', '1.1', '2.1', '3.1']);
  expect(user.tarballs(name)).toEqual([]);
}

describe('the ledger wins', () => {
  const user = new User();
  const temporalFiles = (folder) => readdirSync(folder).filter((name) => name.startsWith('temporal.db'));
  const dropTemporal = () => temporalFiles(user.home).forEach((name) => rmSync(join(user.home, name)));

  test('over terminated workflows and malformed signals', async () => {
    await submitHeld(user, 'shot');
    const { workflow } = await user.temporal();
    await expect.poll(() => workflow.getHandle('shot/job-1').describe()).toBeTruthy();
    await workflow.getHandle('shot/bulk-0').signal('bulkProgress', null);
    await workflow.getHandle('shot/job-1').signal('attemptEnded', { state: 'failed' });
    for (const id of ['shot', 'shot/bulk-0', 'shot/job-0']) await workflow.getHandle(id).terminate();
    await expectCleanEnd(user, 'shot');
    expect(await workflow.getHandle('shot/job-1').result()).toEqual({ state: 'succeeded', attempts: 1 });
  });

  test('over a Temporal that is lost, and then restored from an old copy', async () => {
    await submitHeld(user, 'lost', { retryDelay: '3s' });
    await user.ok('down');
    const backup = join(user.folder, 'backup');
    for (const name of temporalFiles(user.home)) cpSync(join(user.home, name), join(backup, name));
    dropTemporal();
    user.touch('lost.go');
    await user.ok('resume', 'lost');
    await expect.poll(async () => (await user.json('jobs', 'lost'))[0].attempts[0].decision).toMatch(/retry/);
    await user.ok('down');
    dropTemporal();
    cpSync(backup, user.home, { recursive: true });
    await user.ok('up');
    await expectCleanEnd(user, 'lost');
  });

  test('over dead services, which come back by themselves', async () => {
    await submitHeld(user, 'kept');
    const before = user.services();
    for (const service of ['worker', 'temporal']) process.kill(before[service].process.pid, 'SIGKILL');
    await expect.poll(() => user.services().worker.process.pid).not.toBe(before.worker.process.pid);
    await expect.poll(async () => (await user.run('doctor', '--scheduler', 'local')).exitCode).toBe(0);
    await expectCleanEnd(user, 'kept');
  });
});

describeWith('a second login node', asRoot, () => {
  const user = new User();
  const elsewhere = (command) =>
    execa(
      'unshare',
      [
        '--uts',
        'sh',
        '-c',
        'hostname login2 && exec "$@"',
        'sh',
        process.execPath,
        builtFile('cli/main.js'),
        command,
      ],
      { env: user.env, extendEnv: false, reject: false },
    );

  test('leaves the databases alone until the first lets go', async () => {
    const { pids } = await user.json('up');
    for (const command of ['up', 'status', 'down'])
      expect(await elsewhere(command)).toMatchObject({
        exitCode: 3,
        stderr: expect.stringMatching(/safe on one host only/),
      });
    expect((await user.json('up')).pids).toEqual(pids);
    await user.ok('down');
    onTestFinished(async () => {
      await elsewhere('down');
    });
    expect((await elsewhere('up')).exitCode).toBe(0);
    expect((await user.run('up')).stderr).toMatch(/run on login2/);
  });
});

describeWith('a small disk', asRoot, () => {
  const user = new User();

  test('that fills up holds the request, says why, and costs no attempt', async () => {
    mkdirSync(user.home);
    await execa`mount -t tmpfs -o size=150m tmpfs ${user.home}`;
    onTestFinished(async () => {
      await user.run('down');
      await execa`umount --lazy ${user.home}`;
    });
    const command = sh(record('full'), untilTouched('full.go'), 'head -c 100000 /dev/zero >out');
    await user.ok(
      'submit',
      user.spec({
        name: 'full',
        command,
        outputs: 'out',
        jobs: 6,
        bulkSize: 3,
        maxQueued: 3,
        slots: 2,
        maxAttempts: 1,
      }),
    );
    await expect.poll(() => user.lines('full')).toHaveLength(2);
    await execa({ reject: false })`dd if=/dev/zero of=${join(user.home, 'ballast')} bs=1M`;
    user.touch('full.go');
    await expect
      .poll(() => user.notes('full'))
      .toMatch(/spends no attempts: (the disk that holds .* is full|.*no space left on device)/);
    await new Promise((resolve) => setTimeout(resolve, 5000));
    rmSync(join(user.home, 'ballast'));
    await user.ok('wait', 'full');
    expect(new Set((await user.causes('full')).flat())).toEqual(new Set(['disk', null]));
    expect(await user.json('verify', 'full')).toMatchObject({ ok: true, intactFiles: 6 });
  });
});

describe('an output folder that cannot be written', () => {
  const user = new User();

  test('holds the request until it can', async () => {
    writeFileSync(join(user.folder, 'store'), 'a file, where a folder should be');
    const spec = {
      name: 'blocked',
      command: sh('echo >out'),
      outputs: 'out',
      jobs: 2,
      maxAttempts: 1,
      stageOut: { destinations: ['store'] },
    };
    await user.ok('submit', user.spec(spec));
    await expect
      .poll(() => user.notes('blocked'))
      .toMatch(/store\/blocked\.\w+ cannot be written to \(ENOTDIR/);
    rmSync(join(user.folder, 'store'));
    await user.ok('wait', 'blocked');
    expect(await user.causes('blocked')).toEqual([[null], [null]]);
  });
});

describeWith('several workers on MySQL', mysqlUrl, (server) => {
  const [user, stranger] = [new User(), new User()];

  test('share a request, survive the death of one, and refuse a worker with another home', async () => {
    const database = await newMysqlDatabase(server);
    user.env.BULKFLOW_DATABASE_URL = database.url;
    await submitHeld(user, 'shared');
    const { temporalAddress, pids } = await user.json('up');
    const second = user.run('worker');
    onTestFinished(async () => {
      second.kill();
      await second;
      await user.run('down');
      await database.drop();
    });
    await expect.poll(() => user.ok('doctor', '--scheduler', 'local')).toContain(`process ${second.pid}`);

    Object.assign(stranger.env, { BULKFLOW_DATABASE_URL: database.url, TEMPORAL_ADDRESS: temporalAddress });
    expect(await stranger.run('worker')).toMatchObject({
      exitCode: 3,
      stderr: expect.stringMatching(/All must see one folder/),
    });
    expect((await stranger.run('doctor', '--scheduler', 'local')).stdout).toMatch(/FAIL +home/);

    process.kill(pids.worker, 'SIGKILL');
    await expectCleanEnd(user, 'shared');
  });
});

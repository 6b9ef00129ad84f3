import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import getPort from 'get-port';
import { describe, expect, onTestFinished, test } from 'vitest';
import { range } from '../../src/model/collections.js';
import { newMysqlDatabase } from '../support/databases.js';
import { describeWith, mysqlUrl } from '../support/real-parts.js';
import { record, untilTouched, User } from '../support/user.js';

const matching = (pattern) => expect.stringMatching(pattern);

describe('with nothing running', () => {
  const user = new User();

  test('several commands can make the ledger at once, in a private home', async () => {
    expect(await Promise.all(range(4).map(() => user.json('status')))).toEqual([[], [], [], []]);
    expect(statSync(user.home).mode & 0o777).toBe(0o700);
  });

  test('a dry run shows the plan with the first and last job', async () => {
    const plan = await user.ok(
      ...'submit --name dry --jobs 7 --bulk-size 3 --first-run 55 --dry-run -- echo {run}'.split(' '),
    );
    expect(plan).toMatch(/7, in 3 bulks[^]*First job: dry-55[^]*echo 55[^]*Last job: dry-61[^]*echo 61/);
  });

  test.each([
    ['submit missing.yaml', /missing\.yaml: no such file/],
    ['submit --name a --jobs 1 --scheduler locl -- true', /--scheduler: .*Did you mean local\?/],
    ['submit --name a --jobs 1 -- ./missing.sh', /not in the sandbox/],
    ['submit --name a --jobs 1 echo hello', /put -- before the command/],
    ['submit --no-such-flag', /unknown option/],
    ['status nobody', /no request nobody/],
  ])('%s exits 2 and starts nothing', async (line, message) => {
    expect(await user.run(...line.split(' '))).toMatchObject({
      exitCode: 2,
      stdout: '',
      stderr: matching(message),
    });
    expect(existsSync(join(user.home, 'services'))).toBe(false);
  });
});

describe('when services die', () => {
  const user = new User();
  const submitHeld = async (name) => {
    const command = ['sh', '-c', `${record(name)}; ${untilTouched(`${name}.go`)}`];
    await user.ok('submit', user.spec({ name, command, jobs: 4, bulkSize: 4, slots: 2 }));
    await expect.poll(() => user.lines(name)).toHaveLength(2);
  };
  const ONCE_EACH = ['0.1', '1.1', '2.1', '3.1'];

  test('up is safe to repeat, and at the same time', async () => {
    const [first, second] = await Promise.all([user.json('up'), user.json('up')]);
    expect(first).toEqual(second);
    expect(first.temporalAddress).toMatch(/^127\.0\.0\.1:/);
  });

  test('jobs outlive down, commands say what is wrong, and up takes the jobs up again', async () => {
    await submitHeld('down');
    await user.ok('down');
    expect(await user.run('status', 'down')).toMatchObject({
      exitCode: 0,
      stderr: matching(/No worker is running/),
    });
    for (const args of [
      ['wait', 'down'],
      ['set-bulk-size', 'down', '2'],
      ['resources-available', 'down'],
    ]) {
      expect(await user.run(...args)).toMatchObject({ exitCode: 3, stderr: matching(/bulkflow up/) });
    }
    user.touch('down.go');
    await expect.poll(() => user.lines('down')).toEqual(ONCE_EACH);
    await user.ok('up');
    await user.ok('wait', 'down');
    expect(user.lines('down')).toEqual(ONCE_EACH);
  });

  test('running jobs are adopted after the worker, Temporal and the runner are all killed', async () => {
    await submitHeld('crash');
    const { pids } = await user.json('up');
    process.kill(user.services().keeper.pid, 'SIGKILL');
    process.kill(pids.temporal, 'SIGKILL');
    expect(await user.run('set-bulk-size', 'crash', '2')).toMatchObject({
      exitCode: 3,
      stderr: matching(/Temporal at/),
    });
    process.kill(pids.worker, 'SIGKILL');
    const { stdout: claim } = await execa({ shell: true, cwd: user.home })`tail -n 1 local/queue/*/0`;
    const runner = Number(readFileSync(`/proc/${claim.split(' ')[0]}/stat`, 'utf8').split(' ')[3]);
    process.kill(runner, 'SIGKILL');

    expect((await user.json('up')).pids.worker).not.toBe(pids.worker);
    expect(await user.counts('crash')).toMatchObject({ succeeded: 0, failed: 0, waiting: 0 });
    user.touch('crash.go');
    await user.ok('wait', 'crash');
    expect(user.lines('crash')).toEqual(ONCE_EACH);
  });

  test('a Temporal that does not answer cannot hang a command', async () => {
    await submitHeld('frozen');
    const { pids } = await user.json('up');
    process.kill(pids.temporal, 'SIGSTOP');
    const result = await user.run('set-bulk-size', 'frozen', '2');
    process.kill(pids.temporal, 'SIGCONT');
    expect(result).toMatchObject({ exitCode: 3, stderr: matching(/Temporal at/) });
    user.touch('frozen.go');
    await user.ok('wait', 'frozen');
  });
});

describe('a service that is not there', () => {
  const user = new User();

  test.each([
    ['TEMPORAL_ADDRESS', (port) => `127.0.0.1:${port}`, /Temporal at 127/],
    [
      'BULKFLOW_DATABASE_URL',
      (port) => `mysql://me:hunter2@127.0.0.1:${port}/db`,
      /^MySQL at 127(?!.*hunter2)/,
    ],
  ])('named by %s gives exit status 3', async (name, value, message) => {
    user.env[name] = value(await getPort({ host: '127.0.0.1' }));
    const result = await user.run('submit', '--name', 'a', '--jobs', '1', '--', 'true');
    expect(result).toMatchObject({ exitCode: 3, stderr: matching(message) });
  });
});

describeWith('a foreground worker on MySQL and an outside Temporal', mysqlUrl, (server) => {
  const [user, provider] = [new User(), new User()];

  test('runs a request', async () => {
    const database = await newMysqlDatabase(server);
    Object.assign(user.env, {
      BULKFLOW_DATABASE_URL: database.url,
      TEMPORAL_ADDRESS: (await provider.json('up')).temporalAddress,
    });
    const worker = user.run('worker');
    onTestFinished(async () => {
      worker.kill();
      await worker;
      await database.drop();
    });
    await new Promise((resolve) => worker.stderr.once('data', resolve));
    const command = ['sh', '-c', `${record('ran')}; [ {job}.{attempt} != 1.1 ]`];
    await user.ok('submit', user.spec({ name: 'outside', command, jobs: 3, bulkSize: 2 }), '--wait');
    expect(user.lines('ran')).toEqual(['0.1', '1.1', '1.2', '2.1']);
    expect((await user.json('up')).pids).toEqual({ temporal: null, worker: worker.pid });
  });
});

test('the example estimates pi', async () => {
  const { stdout } = await execa(process.execPath, [
    fileURLToPath(new URL('../../examples/pi/run.js', import.meta.url)),
  ]);
  expect(stdout).toMatch(
    /Released 4[^]*Released 8[^]*run 57.*recovered on attempt 2[^]*pi is about 3\.1[34]/,
  );
});

describe('signals that arrive before a run begins', () => {
  const user = new User();

  test('keep their order', async () => {
    await user.ok('submit', '--name', 'early', '--jobs', '6', '--release', 'manual', '--', 'true');
    const { workflow } = await user.temporal();
    const { taskQueue } = await workflow.getHandle('early').describe();
    process.kill(user.services().keeper.pid, 'SIGKILL');
    process.kill(user.services().worker.process.pid, 'SIGKILL');
    const handle = await workflow.start('RequestWorkflow', {
      workflowId: 'early',
      taskQueue,
      args: [{ request: 'early' }],
      workflowIdConflictPolicy: 'TERMINATE_EXISTING',
      workflowTaskTimeout: '2s',
    });
    for (const size of [1, 3, 2]) {
      await handle.signal('setBulkSize', size);
      await handle.signal('resourcesAvailable');
    }
    await user.ok('up');
    await user.ok('wait', 'early');
    expect((await user.json('jobs', 'early')).map(({ bulk }) => bulk)).toEqual([0, 1, 1, 1, 2, 2]);
  });
});

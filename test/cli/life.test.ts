import { readFileSync } from 'node:fs';
import { execa } from 'execa';
import { beforeAll, describe, expect, test } from 'vitest';
import { range } from '../../src/model/collections.js';
import { record, sh, untilTouched, User } from '../support/user.js';

const user = new User({ SECRET: 'of the worker' });
const bulksOf = async (name) => (await user.json('jobs', name)).map((job) => job.bulk);
const resultOf = async (id) => (await user.temporal()).workflow.getHandle(id).result();

beforeAll(() => user.ok('up'));

test('jobs see runs 55, 56, 57 and seeds of their own, and a failed one recovers with the same values', async () => {
  const command = sh(
    `cat card >>"$OUTSIDE/seen"`,
    'echo out; echo err >&2',
    'cp card {jobName}.txt',
    '[ {run}.{attempt} != 56.1 ]',
  );
  const spec = {
    name: 'runs',
    command,
    config: 'card',
    outputs: '*.txt',
    jobs: 5,
    bulkSize: 3,
    firstRun: 55,
  };
  expect(await user.ok('submit', user.spec(spec, { card: '{run} {seed}' }), '--wait')).toMatch(
    /http:.*\/workflows\/runs/,
  );

  const jobs = await user.json('jobs', 'runs');
  expect(jobs.map(({ name, bulk, index }) => [name, bulk, index])).toEqual([
    ['runs-55', 0, 0],
    ['runs-56', 0, 1],
    ['runs-57', 0, 2],
    ['runs-58', 1, 0],
    ['runs-59', 1, 1],
  ]);
  expect(new Set(jobs.map((job) => job.seed)).size).toBe(5);
  expect(user.lines('seen')).toEqual([0, 1, 1, 2, 3, 4].map((job) => `${55 + job} ${jobs[job].seed}`));
  expect(jobs[1].attempts).toMatchObject([
    { attempt: 1, exitCode: 1, cause: 'exit-code', site: 'local' },
    { attempt: 2, exitCode: 0, cause: null },
  ]);
  expect(readFileSync(jobs[1].outputs[0].path, 'utf8')).toBe(`56 ${jobs[1].seed}\n`);
  expect(await user.ok('logs', 'runs', '1', '--attempt', '1')).toBe('out\nerr');
  expect(await resultOf('runs/job-1')).toEqual({ state: 'succeeded', attempts: 2 });
  expect(await resultOf('runs/bulk-0')).toEqual({ size: 3, done: 3, resubmitted: 1 });
});

describe.each(['all', 'failed'])('with jobWorkflows: %s', (jobWorkflows) => {
  test('the tarball outlives a general failure and the last retry, and then goes', async () => {
    const name = `last-${jobWorkflows}`;
    const command = sh(
      record(name),
      `case {job}.{attempt} in 0.*) exit 7;; 1.[12]) exit 1;; 1.3) ${untilTouched(`${name}.go`)};; esac`,
    );
    await user.ok('submit', user.spec({ name, command, jobs: 3, bulkSize: 3, jobWorkflows }));
    await expect.poll(() => user.counts(name)).toMatchObject({ failed: 1, succeeded: 1, running: 1 });
    await expect.poll(() => user.lines(name)).toContain('1.3');
    expect(user.tarballs(name)).toHaveLength(1);

    user.touch(`${name}.go`);
    expect((await user.run('wait', name)).exitCode).toBe(1);
    expect(user.tarballs(name)).toEqual([]);
    expect(user.lines(name)).toEqual(['0.1', '0.2', '0.3', '1.1', '1.2', '1.3', '2.1']);
    expect(await user.json('status', name)).toMatchObject({
      state: 'failed',
      counts: { succeeded: 2, failed: 1 },
    });
    expect(await resultOf(`${name}/job-0`)).toEqual({ state: 'failed', attempts: 3 });
    expect(
      await resultOf(`${name}/job-2`).then(
        () => 'all',
        () => 'failed',
      ),
    ).toBe(jobWorkflows);
  });

  test('kill cancels the jobs, then cleans up', async () => {
    const name = `kill-${jobWorkflows}`;
    // Either bulk may reach the scheduler first, so the job to fail is whichever runs first.
    const failFirst = `! mkdir "$OUTSIDE/${name}.first" || exit 1`;
    const command = sh(failFirst, `echo $$ >>"$OUTSIDE/${name}"`, untilTouched('never'));
    const spec = {
      name,
      command,
      jobs: 9,
      bulkSize: 3,
      maxQueued: 6,
      slots: 2,
      retryDelay: '1h',
      jobWorkflows,
    };
    await user.ok('submit', user.spec(spec));
    await expect.poll(() => user.counts(name)).toMatchObject({ running: 2, queued: 3, waiting: 4 });
    await user.ok('kill', name);
    expect(await user.json('status', name)).toMatchObject({
      state: 'killed',
      counts: { total: 9, killed: 9 },
    });
    expect(user.tarballs(name)).toEqual([]);
    expect(user.lines(name)).toHaveLength(2);
    for (const pid of user.lines(name)) expect(() => process.kill(Number(pid), 0)).toThrow(/ESRCH/);
    expect((await user.run('wait', name)).exitCode).toBe(1);
  });
});

test('the bulk size changes live, for later bulks only, and an invalid one is refused or visibly ignored', async () => {
  await user.ok('submit', '--name', 'sizes', '--jobs', '8', '--release', 'manual', '--', 'true');
  const { temporalAddress } = await user.json('up');
  const signal = (...args) =>
    execa(user.env.BULKFLOW_TEMPORAL_BIN!, [
      'workflow',
      'signal',
      '--address',
      temporalAddress,
      '-w',
      'sizes',
      '--name',
      ...args,
    ]);
  expect(await user.counts('sizes')).toMatchObject({ waiting: 8 });
  await user.ok('resources-available', 'sizes');
  await signal('setBulkSize', '--input', '3');
  await signal('resourcesAvailable');
  await signal('setBulkSize', '--input', '0');
  await expect
    .poll(() => user.json('status', 'sizes'))
    .toMatchObject({ bulkSize: 3, notes: { 0: expect.stringMatching(/Ignored setBulkSize 0/) } });
  for (const size of ['0', '1001', '2.5', 'many'])
    expect((await user.run('set-bulk-size', 'sizes', size)).exitCode).toBe(2);
  await user.ok('set-bulk-size', 'sizes', '10');
  await user.ok('resources-available', 'sizes');
  await user.ok('wait', 'sizes');
  expect(await bulksOf('sizes')).toEqual([0, 1, 1, 1, 2, 2, 2, 2]);
});

test('a retry waits for its delay times the failures so far', async () => {
  const command = sh('date +%s%3N >>"$OUTSIDE/times"', 'exit 1');
  await user.run('submit', user.spec({ name: 'delay', command, jobs: 1, retryDelay: '1s' }), '--wait');
  const [first, second, third] = user.lines('times').map(Number);
  expect(second! - first!).toBeGreaterThanOrEqual(1000);
  expect(third! - second!).toBeGreaterThanOrEqual(2000);
});

test('no more jobs run at once than there are slots', async () => {
  const command = sh('echo + >>"$OUTSIDE/slots"', 'sleep 0.3', 'echo - >>"$OUTSIDE/slots"');
  await user.ok('submit', user.spec({ name: 'slots', command, jobs: 12, bulkSize: 5, slots: 3 }), '--wait');
  const steps = readFileSync(`${user.folder}/slots`, 'utf8').trim().split('\n');
  const levels = steps.map((_, end) =>
    steps.slice(0, end).reduce((sum, step) => sum + Number(`${step}1`), 0),
  );
  expect(Math.max(...levels)).toBe(3);
});

test('a bulk larger than a slice gives every job its workflow', async () => {
  await user.ok('submit', '--name', 'wide', '--jobs', '150', '--bulk-size', '50', '--wait', '--', 'true');
  const results = await Promise.all(range(150).map((job) => resultOf(`wide/job-${job}`)));
  expect(results).toEqual(Array.from(results, () => ({ state: 'succeeded', attempts: 1 })));
});

test("a job gets the submitter's PATH and the spec's env, and nothing of the worker's", async () => {
  await user.ok(
    'submit',
    user.spec({ name: 'env', command: ['env'], jobs: 1, env: { MINE: 'run {run}' } }),
    '--wait',
  );
  const variables = await user.ok('logs', 'env', '0');
  expect(variables).toContain(`PATH=${user.folder}/wrappers:`);
  expect(variables).toContain('MINE=run 1');
  expect(variables).not.toMatch(/SECRET|BULKFLOW_HOME/);
});

test('a job that is killed from outside is lost, and retried', async () => {
  const command = sh(record('lost'), '[ {attempt} = 2 ] || kill -9 0');
  await user.ok('submit', user.spec({ name: 'lost', command, jobs: 1 }), '--wait');
  expect((await user.json('jobs', 'lost'))[0].attempts).toMatchObject([{ cause: 'lost' }, { cause: null }]);
  expect(user.lines('lost')).toEqual(['0.1', '0.2']);
});

test('submitting a name twice starts nothing twice, and another spec is refused', async () => {
  const file = user.spec({ name: 'twice', command: sh(record('twice')), jobs: 2 });
  await Promise.all(range(3).map(() => user.ok('submit', file, '--wait')));
  expect(await user.ok('submit', file, '--wait')).toMatch(/^Attached/);
  expect(user.lines('twice')).toEqual(['0.1', '1.1']);
  expect(await user.run('submit', file, '--jobs', '3')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/another spec/),
  });
});

test('Ctrl-C ends only the view', async () => {
  const view = user.run(
    'submit',
    user.spec({ name: 'view', command: sh(untilTouched('view.go')), jobs: 1 }),
    '--wait',
  );
  await new Promise((resolve) => view.stderr.once('data', resolve));
  view.kill('SIGINT');
  expect(await view).toMatchObject({ exitCode: 130, stderr: expect.stringMatching(/view goes on/) });
  user.touch('view.go');
  await user.ok('wait', 'view');
});

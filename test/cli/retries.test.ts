import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { writeFiles } from '../support/folders.js';
import { record, sh, untilTouched, User } from '../support/user.js';

const user = new User();
const stateOf = async (name) => (await user.json('status', name)).state;
const attemptsOf = async (name, key) =>
  (await user.json('jobs', name)).map((job) => job.attempts.map((attempt) => attempt[key]));

test('a final exit code is not retried, and time grows up to its cap', async () => {
  const command = sh('case {job} in 0) exit 65;; 1) exec sleep 2.5;; *) [ {attempt} = 2 ];; esac');
  const spec = {
    name: 'causes',
    command,
    jobs: 3,
    bulkSize: 3,
    finalExitCodes: [65],
    time: '1s',
    maxTime: '10s',
    slots: 3,
  };
  expect((await user.run('submit', user.spec(spec), '--wait')).exitCode).toBe(1);
  expect(await attemptsOf('causes', 'decision')).toEqual([
    ['given up: exit code 65 is final'],
    ['retry at once with 2s of time', 'retry at once with 4s of time', null],
    ['retry at once', null],
  ]);
});

test('a dead canary holds the rest, until a mended sandbox passes', async () => {
  const spec = { name: 'canary', command: ['./run.sh'], jobs: 6, bulkSize: 4, canary: 2, maxAttempts: 1 };
  await user.ok('submit', user.spec(spec, { 'run.sh': '#!/bin/sh\nexit 1' }));
  await expect.poll(() => user.notes('canary')).toMatch(/paused: 2 of its 2 canary jobs failed/);
  expect(await user.counts('canary')).toMatchObject({ failed: 2, waiting: 4 });
  writeFiles(user.folder, { 'run.sh': '#!/bin/sh\nexit 0' });
  await user.ok('resubmit', 'canary', '--failed', '--update-sandbox', '--wait');
  expect(await attemptsOf('canary', 'sandbox')).toEqual([[1, 2], [1, 2], [2], [2], [2], [2]]);
  expect(user.tarballs('canary')).toEqual([]);
});

test('a request whose jobs all fail pauses itself', async () => {
  const spec = {
    name: 'typo',
    command: ['false'],
    jobs: 50_000,
    bulkSize: 60,
    maxQueued: 60,
    maxAttempts: 1,
  };
  await user.ok('submit', user.spec(spec));
  await expect.poll(() => stateOf('typo')).toBe('paused');
  expect((await user.counts('typo')).waiting).toBeGreaterThan(49_800);
  await user.ok('kill', 'typo');
});

test('some jobs are killed, released or not, and maxQueued changes live', async () => {
  const spec = {
    name: 'some',
    command: sh(record('some'), untilTouched('some.go')),
    jobs: 4,
    maxQueued: 1,
    slots: 4,
  };
  await user.ok('submit', user.spec(spec));
  await expect.poll(() => user.counts('some')).toMatchObject({ running: 1, waiting: 3 });
  await user.ok('kill', 'some', '2');
  await user.ok('set', 'some', '--max-queued', '4');
  await expect.poll(() => user.counts('some')).toMatchObject({ running: 3, killed: 1 });
  await user.ok('kill', 'some', '0');
  await expect.poll(() => user.counts('some')).toMatchObject({ running: 2, killed: 2 });
  user.touch('some.go');
  await user.run('wait', 'some');
  expect(user.lines('some')).toEqual(['0.1', '1.1', '3.1']);
  expect(await user.counts('some')).toMatchObject({ succeeded: 2, killed: 2 });
});

test('an extension goes on from a short last job, and refuses what would repeat work', async () => {
  const command = sh('echo {job} {firstEvent} {events} >>"$OUTSIDE/more"');
  await user.ok(
    'submit',
    user.spec({ name: 'more', command, events: 15, eventsPerJob: 10, bulkSize: 3 }),
    '--wait',
  );
  await user.ok('extend', 'more', '--events', '12', '--wait');
  expect(user.lines('more')).toEqual(['0 1 10', '1 11 5', '2 16 10', '3 26 2']);

  const files = { 'a.csv': 'x,y\n1,2', 'new.csv': 'y,x\n4,3', 'old.csv': 'x,y\n3,4\n1,2' };
  await user.ok(
    'submit',
    user.spec({ name: 'rows', command: sh('echo {x}{y} >out'), outputs: 'out', table: 'a.csv' }, files),
  );
  await user.ok('extend', 'rows', '--table', 'new.csv', '--wait');
  expect((await user.run('extend', 'rows', '--table', 'old.csv')).stderr).toMatch(
    /already has the row "3,4"/,
  );
  expect((await user.run('extend', 'rows', '--jobs', '1')).stderr).toMatch(/Extend rows with --table/);
  expect((await user.ok('outputs', 'rows')).split('\n').map((file) => readFileSync(file, 'utf8'))).toEqual([
    '12\n',
    '34\n',
  ]);
});

test('jobs whose only site is paused wait, and go on when a probe succeeds', async () => {
  const rows = Array.from({ length: 16 }, (_, file) => `/f${file},${file < 8 ? 'B' : 'A'}_Disk`);
  const files = { 'ab.yaml': 'A: A_Disk\nB: B_Disk', 'ab.csv': ['file,storages', ...rows].join('\n') };
  const command = sh('[ "$BULKFLOW_SITE" = A ] || [ -e "$OUTSIDE/mended" ]');
  const spec = {
    name: 'probe',
    command,
    input: { catalogue: 'ab.csv' },
    siteMap: 'ab.yaml',
    bulkSize: 8,
    maxAttempts: 1,
    sitePause: '3s',
  };
  await user.ok('submit', user.spec(spec, files));
  await expect.poll(() => user.notes('probe')).toMatch(/B failed most of its jobs/);
  user.touch('mended');
  await user.ok('wait', 'probe');
  expect(new Set((await attemptsOf('probe', 'charge')).flat())).toEqual(new Set(['refunded', null]));
});

test('excluded files stay behind, and an oversized sandbox is refused with its largest files', async () => {
  const files = {
    'box/a.txt': '',
    'box/deep/b.root': '',
    'box/build/c': '',
    'box/.git/d': '',
    'box/big': 'x'.repeat(11 * 2 ** 20),
  };
  const spec = { name: 'box', command: ['true'], jobs: 1, sandbox: 'box', maxSandbox: '1MB' };
  expect((await user.run('submit', user.spec(spec, files))).stderr).toMatch(
    /over maxSandbox of 1 MiB.*\n +11 MiB  box\/big/,
  );
  const plan = await user.json(
    'submit',
    user.spec({ ...spec, exclude: ['*.root', 'box/build/', 'big'] }),
    '--dry-run',
  );
  expect(plan.sandbox.map(({ name }) => name)).toEqual(['box/a.txt']);
});

import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { removeFolder, scratch } from '../support/folders.js';
import { judgeJob } from './judge.js';
import { COMMITS } from './steps.js';

const crash = (...args: string[]) =>
  execa(process.execPath, [fileURLToPath(new URL('main.js', import.meta.url)), ...args], { reject: false });

/** Long enough for the harness to give up on a stuck request, say why, and stop its processes. */
const PATIENT = { timeout: 360_000 };

test.concurrent('a short run keeps every promise', PATIENT, async () => {
  const { stdout, stderr, exitCode } = await crash('--kills', '6', '--seed', '1');
  expect(exitCode, `${stdout}\n${stderr}`).toBe(0);
  expect(stdout).toMatch(/^Kills of a worker at a step +[1-9]/m);
  expect(stdout).toMatch(/^Attempts: succeeded +[1-9]/m);
  // A step that is no longer recognised would otherwise just go untested.
  for (const step of Object.keys(COMMITS)) expect(stdout).toMatch(new RegExp(`^${step} +[1-9]`, 'm'));
  expect(process.env.CI ? stdout : '').not.toContain('Left out');
});

test.concurrent('submitting in one step runs an attempt twice', PATIENT, async () => {
  const { stdout, exitCode } = await crash(
    ...'--one-step --kills 1 --lanes sqlite --schedulers glite'.split(' '),
  );
  const [, kept] = /^Kept (.+)$/m.exec(stdout) ?? [];
  if (kept) removeFolder(kept);
  expect(stdout).toMatch(/^BROKEN +No attempt runs twice.*\n.*ran attempt 1 2 times/m);
  expect(exitCode).toBe(1);
});

test('the judge notices each way in which a job can go wrong', () => {
  const folder = scratch({ right: 'r 0 1 abc\n', stale: 'r 0 1 xyz\n' });
  const ran = (attempt, ...events) => events.map((event) => ({ job: 'r 0', attempt, token: 'abc', event }));
  const good = ran(1, 'began', 'succeeded');
  const job = {
    state: 'succeeded',
    attempts: [{ attempt: 1, cause: null }],
    outputs: [{ path: `${folder}/right` }],
  };
  const broken = (changes, events = good) =>
    [...judgeJob({ ...job, ...changes }, events)].map(([key]) => key);

  expect(broken({})).toEqual([]);
  expect(broken({ state: 'queued', attempts: [] }, [])).toEqual(['ends']);
  expect(broken({}, [...good, ...ran(1, 'began')])).toEqual(['once']);
  expect(broken({}, [...good, ...ran(1, 'no-tarball')])).toEqual(['early']);
  expect(broken({ attempts: [...job.attempts, { attempt: 2, cause: 'unpack' }] })).toEqual(['early']);
  expect(broken({}, [])).toEqual(['result']);
  expect(broken({}, [...good, ...ran(2, 'began', 'succeeded')])).toEqual(['result']);
  expect(broken({ attempts: [{ attempt: 2, cause: null }] })).toEqual(['result']);
  expect(broken({ outputs: [] })).toEqual(['result']);
  expect(broken({ outputs: [{ path: `${folder}/stale` }] })).toEqual(['result']);
});

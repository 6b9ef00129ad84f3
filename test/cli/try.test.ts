import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findFiles, writeFiles } from '../support/folders.js';
import { sh, untilTouched, User } from '../support/user.js';

const user = new User();
user.env.TMPDIR = user.folder;

test('runs a row of a spec with no services, and stages nothing out', async () => {
  const file = user.spec({
    name: 'scan',
    grid: { mass: [10, 20, 30] },
    command: sh('echo mass {mass} run {run} | tee out.txt'),
    outputs: ['out.txt'],
    stageOut: { destinations: [join(user.folder, 'storage')] },
  });
  const { stdout, stderr } = await user.run('try', file, '2', '--first-run', '50', '--json');
  const trial = JSON.parse(stdout);
  expect(trial).toMatchObject({ succeeded: true, exitCode: 0, run: 52 });
  expect(stderr).toContain('mass 30 run 52');
  expect(readFileSync(trial.outputs[0].path, 'utf8')).toBe('mass 30 run 52\n');
  expect(existsSync(join(user.folder, 'storage'))).toBe(false);
  expect(await user.json('status')).toEqual([]);
  expect(await user.run('try', file, '3')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('no job 3'),
  });
});

test('a failed job gives its cause and status 1', async () => {
  const { exitCode, stdout } = await user.run(
    'try',
    '--name',
    'bad',
    '--jobs',
    '5',
    '4',
    '--',
    ...sh('exit 7'),
  );
  expect(exitCode).toBe(1);
  expect(stdout).toContain('bad-5 failed (exit-code): the command ended with exit code 7');
});

test('shows output while the job runs, and an interrupt stops the job', async () => {
  const running = user.run(
    'try',
    user.spec({ name: 'slow', jobs: 1, command: sh('echo $$', untilTouched('never')) }),
  );
  const pid = await new Promise((resolve) => running.stdout.once('data', resolve));
  running.kill('SIGINT');
  expect(await running).toMatchObject({ exitCode: 130, stdout: expect.stringContaining('(killed)') });
  expect(() => process.kill(Number(String(pid)), 0)).toThrow('ESRCH');
});

test('repeats a job of a cleaned-up request from its snapshot, and leaves its folder alone', async () => {
  const file = user.spec(
    {
      name: 'skim',
      input: { files: ['data/*'] },
      bulkSize: 2,
      command: ['./go.sh', '{seed}', '{inputs}'],
      outputs: ['out'],
    },
    { 'go.sh': '#!/bin/sh\necho $1 | cat - "$2" >out', 'data/a': 'first', 'data/b': 'second' },
  );
  const tried = async (what) => readFileSync((await user.json('try', what, '1')).outputs[0].path, 'utf8');
  const beforehand = await tried(file);
  await user.ok('submit', file, '--wait');
  await user.ok('down');
  writeFiles(user.folder, { 'go.sh': '#!/bin/sh\nexit 1' });
  const folder = () =>
    findFiles(join(user.home, 'requests'), /./).map((path) => [path, statSync(path).mtimeMs]);
  const [files, jobs] = [folder(), await user.json('jobs', 'skim')];

  const real = readFileSync(jobs[1].outputs[0].path, 'utf8');
  expect(real).toMatch(/^\d+\nsecond$/);
  expect([beforehand, await tried('skim')]).toEqual([real, real]);
  expect([folder(), await user.json('jobs', 'skim')]).toEqual([files, jobs]);
});

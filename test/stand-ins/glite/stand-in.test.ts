import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { submissions } from './inspect.js';

const BIN = fileURLToPath(new URL('bin', import.meta.url));
const JOB =
  'JobType = "parametric"; Executable = "run.sh"; InputSandbox = {"run.sh"}; Parameters = 2; // note\n';
let home: string;

const write = (name: string, text: string) => writeFileSync(join(home, name), text);
const read = (name: string) => readFileSync(join(home, name), 'utf8');
const states = () => submissions(home)[0].nodes.map((node) => node.state);

function glite(command: string, ...args: string[]) {
  const env = { ...process.env, GLITE_STAND_IN_HOME: home };
  return spawnSync(join(BIN, `glite-wms-job-${command}`), args, { cwd: home, env, encoding: 'utf8' });
}

function submit(attributes: string, ...flags: string[]) {
  write('job.jdl', `[${JOB}${attributes}]`);
  return glite('submit', '--json', '-a', ...flags, 'job.jdl');
}

beforeEach(() => {
  home = mkdtempSync(join(tmpdir(), `glite 'a' "b" $c-`));
  write('run.sh', '#!/bin/sh\necho "$ParameterValue|$1|$GREETING|$HOME"; touch stray; exit $ParameterValue');
});
afterEach(() => rmSync(home, { recursive: true, force: true, maxRetries: 3 }));

test.each([
  ['Parameters = 3', [0, 1, 2]],
  ['ParameterStart = 1; ParameterStep = 2; Parameters = 10', [1, 3, 5, 7, 9]],
  ['ParameterStart = 5; Parameters = 6', [5]],
  ['StartParameter = 5; Parameters = 1', [0]],
  ['Parameters = {3,7,9}', [3, 7, 9]],
  ['ParameterStart = 1; Parameters = {3,7,9}', [7, 9]],
])('expands %s', (attributes, values) => {
  const { children } = JSON.parse(submit(attributes, '--register-only').stdout);
  expect(Object.keys(children).sort()).toEqual(values.map((value) => `Node_${value}`));
});

test.each([
  ['ParameterStart = 5; Parameters = 1', 'AdEmptyException'],
  ['ParameterStep = 0', 'must be different from zero'],
  ['Parameters = {1, 1}', 'duplicate node name'],
  ['Executable = "./run.sh"', 'neither an absolute path'],
  ['InputSandbox = {"run.sh", "absent"}', 'unable to find the file'],
  ['RetryCount = 0 Arguments = "x"', 'AdSyntaxException'],
])('refuses %s', (attributes, message) => {
  expect(submit(attributes)).toMatchObject({ status: 1, stderr: expect.stringContaining(message) });
  expect(submissions(home)).toEqual([]);
});

test('needs a delegation to the same endpoint, and a live proxy', () => {
  write('job.jdl', JOB);
  const register = (...flags: string[]) =>
    glite('submit', '--register-only', '-d', 'me', ...flags, 'job.jdl');
  glite('delegate-proxy', '-d', 'me');
  expect(register('-e', 'https://other.example.org:7443/x').status).toBe(1);
  expect(register().stdout).toContain('successfully registered');
  write('proxy-seconds', '0');
  expect(register().stderr).toContain('Error - Proxy validity Error');
});

test('registers, starts once, reports, fetches and purges', async () => {
  const attributes = `Arguments = "'a _PARAM_'"; Environment = {"GREETING=hi"}; StdOutput = "o"; OutputSandbox = "o"`;
  const { parent, children } = JSON.parse(submit(attributes, '--register-only', '--transfer-files').stdout);
  write('run.sh', 'changed after the upload');
  expect(glite('status', parent, children.Node_0).status).toBe(255);
  expect(glite('submit', '--start', parent).status).toBe(0);
  expect(glite('submit', '--start', parent).stderr).toContain('already been started');
  await expect.poll(states).toEqual(['Done(Success)', 'Done(Exit Code !=0)']);
  expect(glite('status', '-v', '2', parent).stdout).toMatch(
    / {4}Node Name: {10}Node_1\n.*\n {4}Exit code: {10}1/,
  );

  glite('output', '--nopurge', '--nosubdir', '--dir', 'one', children.Node_1);
  expect(readdirSync(join(home, 'one'))).toEqual(['o']);
  glite('output', '--nosubdir', '--dir', 'all', parent);
  expect(read('all/Node_1/o')).toBe('1|a 1|hi|\n');
  expect(states()).toEqual(['Cleared', 'Cleared']);
  expect(glite('output', children.Node_0).stderr).toContain('Output files already retrieved');
});

test('cancelling kills the whole process group', async () => {
  write('run.sh', '#!/bin/sh\nsleep 60 & echo $! > pid; mv pid "$1"; wait');
  const argument = `'${join(home, 'pid').replaceAll("'", `'\\''`)}'`;
  const { parent } = JSON.parse(submit(`Parameters = 1; Arguments = ${JSON.stringify(argument)}`).stdout);
  await expect.poll(() => existsSync(join(home, 'pid')) && read('pid')).toMatch(/\d/);
  expect(glite('cancel', parent, `${parent}x`).stdout).toContain(`- ${parent}x`);
  await expect.poll(states).toEqual(['Cancelled']);
  const processState = () =>
    spawnSync('ps', ['-o', 'stat=', '-p', read('pid').trim()], { encoding: 'utf8' }).stdout;
  await expect.poll(processState).toMatch(/^(Z|$)/);
  expect(glite('cancel', parent).stderr).toContain('Cancel not allowed');
});

test('a parent cancelled before its start is Aborted', () => {
  const { parent } = JSON.parse(submit('', '--register-only').stdout);
  glite('cancel', parent);
  expect(glite('submit', '--start', parent).stderr).toContain("job state (ABORTED) doesn't allow");
});

test('a lost reply hides a job, which a grid fault then aborts unrun', async () => {
  write('faults.json', JSON.stringify({ lostReply: 1, gridFault: 1 }));
  const { status, stdout } = submit('Parameters = 1; RetryCount = 0', '--logfile', 'log');
  expect(status).toBe(1);
  expect(stdout).toMatch(/^\s*\*\*\* Log file created/);
  expect(read('log')).toBe(`The JobId is: ${submissions(home)[0].id}\n`);
  await expect.poll(states).toEqual(['Done(Failed)']);
  await expect.poll(() => submissions(home)[0].nodes).toMatchObject([{ state: 'Aborted', runs: 0 }]);
});

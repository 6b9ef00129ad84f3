import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { defaultPayloadConverter, toPayloads } from '@temporalio/common';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ARGUMENTS } from '../../src/activities/arguments.js';
import { HttpService } from '../../src/locations/http.js';
import { commandRunner } from '../../src/schedulers/command.js';
import { findFiles, scratch, writeFiles } from '../support/folders.js';
import { describeWith, mysqlUrl } from '../support/real-parts.js';
import { record, sh, untilTouched, User } from '../support/user.js';

const SECRET = 'canary5ecret';

/** Answers every call with an error that repeats its headers. */
async function echoingService() {
  const server = createServer((request, reply) => reply.writeHead(403).end(JSON.stringify(request.headers)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `127.0.0.1:${(server.address() as any).port}`;
}

function listeningAddresses(pid) {
  const targetOf = (fd) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${fd}`);
    } catch {
      return 'closed meanwhile';
    }
  };
  const own = new Set(readdirSync(`/proc/${pid}/fd`).map(targetOf));
  return ['tcp', 'tcp6']
    .map((table) => `/proc/${pid}/net/${table}`)
    .filter(existsSync)
    .flatMap((table) => readFileSync(table, 'utf8').trim().split('\n'))
    .map((line) => line.trim().split(/\s+/))
    .filter((fields) => fields[3] === '0A' && own.has(`socket:[${fields[9]}]`))
    .map((fields) => fields[1]!.split(':')[0]);
}

describe('the embedded services', () => {
  const user = new User({ BEARER_TOKEN: SECRET, BULKFLOW_RUCIO_TOKEN: SECRET });

  test.runIf(process.platform === 'linux')('listen on loopback only, in a private home', async () => {
    const { pids } = await user.json('up');
    const addresses = listeningAddresses(pids.temporal);
    // The front end, the Web UI and the server's inner services.
    expect(addresses.length).toBeGreaterThan(2);
    expect(new Set(addresses)).toEqual(new Set(['0100007F']));
    expect(listeningAddresses(pids.worker)).toEqual([]);
    expect(statSync(user.home).mode & 0o777).toBe(0o700);
  });

  test('refuse malformed inputs, signals and arguments, and the real request finishes', async () => {
    const command = sh(untilTouched('go'), record('ran'));
    await user.ok('submit', user.spec({ name: 'real', jobs: 2, bulkSize: 2, slots: 2, command }));
    const temporal = await user.temporal();
    const { taskQueue } = await temporal.workflow.getHandle('real').describe();
    writeFiles(user.folder, {
      'module.js': `(await import('fs')).mkdirSync(${JSON.stringify(join(user.folder, 'loaded'))})`,
    });
    const path = join(user.folder, 'module.js');
    const malformed = [
      path,
      '../real',
      ['real'],
      { request: 'real', bulk: '../..', job: '../..' },
      { request: path, bulk: 0, job: 0 },
    ];

    // A workflow whose one task the test answers itself can schedule any activity.
    const [namespace, service] = ['default', temporal.workflowService];
    const calls = Object.keys(ARGUMENTS).flatMap((name) =>
      [path, malformed[3]].map((value) => ({ name, value })),
    );
    const own = await temporal.workflow.start('Own', { taskQueue: 'own', workflowId: 'own' });
    const { taskToken } = await temporal.withDeadline(Date.now() + 30_000, () =>
      service.pollWorkflowTaskQueue({ namespace, taskQueue: { name: 'own' } }),
    );
    const commands = calls.map(({ name, value }, number) => ({
      commandType: 1,
      scheduleActivityTaskCommandAttributes: {
        activityId: String(number),
        activityType: { name },
        taskQueue: { name: taskQueue },
        input: { payloads: toPayloads(defaultPayloadConverter, value) },
        startToCloseTimeout: { seconds: 60 as any },
      },
    }));
    await service.respondWorkflowTaskCompleted({ namespace, taskToken, commands });
    const failures = async () =>
      (await own.fetchHistory()).events!.flatMap(
        (event) => event.activityTaskFailedEventAttributes?.failure?.applicationFailureInfo?.type ?? [],
      );
    await expect.poll(failures).toEqual(calls.map(() => 'MalformedArguments'));

    const types = ['Request', 'BulkJob', 'Tracker', 'WorkQueue', 'Registration'];
    const forged = types.flatMap((type) =>
      [path, malformed[4]].map((input, number) =>
        temporal.workflow
          .execute(`${type}Workflow`, { taskQueue, workflowId: `${type}-${number}`, args: [input] })
          .catch((error) => {
            while (error.cause) error = error.cause;
            return error.type;
          }),
      ),
    );
    expect(new Set(await Promise.all(forged))).toEqual(new Set(['MalformedArguments']));

    await expect.poll(() => temporal.workflow.getHandle('real/job-0').describe()).toBeDefined();
    const signals = { real: 'setBulkSize', 'real/bulk-0': 'bulkProgress', 'real/job-0': 'attemptEnded' };
    for (const [id, signal] of Object.entries(signals))
      for (const value of [...malformed, null]) await temporal.workflow.getHandle(id).signal(signal, value);

    user.touch('go');
    await user.ok('wait', 'real');
    expect(user.lines('ran')).toEqual(['0.1', '1.1']);
    expect(existsSync(join(user.folder, 'loaded'))).toBe(false);
  });

  test('fail only the jobs that leave odd files, and keep secrets out of histories, logs and messages', async () => {
    const script = [
      '#!/bin/sh',
      'case $1 in',
      '0) ln -s /dev/zero ../result ;;',
      '1) mkfifo ../FrameworkJobReport.xml; exit 1 ;;',
      '2) dd of=../files bs=1048576 seek=5000 count=0 ;;',
      '3) dd of=../stdout.log bs=1048576 seek=5000 count=0 ;;',
      'esac',
      'touch out',
    ].join('\n');
    const spec = {
      name: 'odd',
      jobs: 5,
      bulkSize: 5,
      maxAttempts: 1,
      pauseOnFailures: false,
      outputs: ['out'],
    };
    const file = user.spec(
      { ...spec, command: ['./odd.sh', '{job}'], env: { KEY: SECRET } },
      { 'odd.sh': script },
    );
    const submitted = await user.run('submit', file, '--wait');
    expect(await user.causes('odd')).toEqual([['lost'], ['report'], ['missing-output'], [null], [null]]);

    const texts = [submitted.stdout, submitted.stderr, await user.ok('status', 'odd', '--json')];
    texts.push((await user.run('errors', 'odd')).stdout);
    // Temporal's database holds every history, with its payloads in plain text.
    const kept = [...findFiles(join(user.home, 'logs'), /./), ...findFiles(user.home, /^temporal\.db/)];
    texts.push(...kept.map((path) => readFileSync(path, 'latin1')));
    expect(texts.join()).toContain('odd/job-4');
    expect(texts.join().includes(SECRET)).toBe(false);
  });
});

describe('no error quotes', () => {
  const user = new User();
  async function failure(env, ...args) {
    Object.assign(user.env, env);
    const { exitCode, stdout, stderr } = await user.run(...args);
    for (const name of Object.keys(env)) delete user.env[name];
    expect(exitCode).toBeGreaterThan(1);
    expect(stdout + stderr).not.toContain(SECRET);
    return stderr;
  }

  test('a password in an address', async () => {
    const url = `http://me:${SECRET}@${await echoingService()}`;
    expect(await failure({ BULKFLOW_DBS_URL: url }, 'locate', '/A/B/RAW')).toMatch(
      /must not hold a password/,
    );
    for (const keys of [
      { input: { dataset: '/A/B/RAW', dbs: url } },
      { jobs: 1, outputs: ['a'], stageOut: { destinations: [url] } },
    ]) {
      const file = user.spec({ name: 'url', command: ['true'], ...keys });
      expect(await failure({}, 'submit', file, '--dry-run')).toMatch(/must not hold a password/);
    }
  });

  test("Temporal's API key", async () => {
    const env = { TEMPORAL_ADDRESS: await echoingService(), TEMPORAL_API_KEY: SECRET };
    expect(await failure(env, 'up')).toMatch(/cannot be reached/);
  });

  describeWith("MySQL's password", mysqlUrl, (server) => {
    test('when it is wrong, or its address is', async () => {
      const url = Object.assign(new URL('absent', server), { username: 'nobody', password: SECRET }).href;
      expect(await failure({ BULKFLOW_DATABASE_URL: url }, 'status')).toMatch(/MySQL at/);
      expect(await failure({ BULKFLOW_DATABASE_URL: `x${url}` }, 'status')).toMatch(/must look like/);
    });
  });

  test('a token that a service repeats', async () => {
    const headers = { authorization: `Bearer ${SECRET}1`, 'x-rucio-auth-token': `${SECRET}2` };
    const call = new HttpService('Rucio', {}).call({
      url: `http://${await echoingService()}`,
      headers,
      read: () => 0,
    });
    await expect(call).rejects.toThrow(/"Bearer \[hidden\]","x-rucio-auth-token":"\[hidden\]"/);
  });

  test('a damaged proxy or token', async () => {
    const proxy = join(scratch({ proxy: `-----BEGIN CERTIFICATE-----\n${SECRET}\n` }), 'proxy');
    const url = `https://${await echoingService()}`;
    for (const env of [{ X509_USER_PROXY: proxy }, { BEARER_TOKEN: `${SECRET}\n${SECRET}` }]) {
      const call = new HttpService('DBS', env).call({ url, singleTry: true, read: () => 0 });
      const { message } = await call.catch((error) => error);
      expect(message).toMatch(/PEM|one line/);
      expect(message).not.toContain(SECRET);
    }
  });

  test("credentials that a scheduler's command prints", async () => {
    const names = ['BULKFLOW_DATABASE_URL', 'TEMPORAL_API_KEY', 'BULKFLOW_RUCIO_TOKEN', 'BEARER_TOKEN'];
    const run = commandRunner(Object.fromEntries(names.map((name, n) => [name, SECRET + n])), 5000);
    const { message } = await run('/bin/sh', ['-c', 'export -p; exit 1']).catch((error) => error);
    expect(message).toContain('[hidden]');
    expect(message).not.toContain(SECRET);
  });
});

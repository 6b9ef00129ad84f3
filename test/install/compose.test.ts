import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { createConnection } from 'mysql2/promise';
import { expect, onTestFinished, test } from 'vitest';
import { randomKey } from '../../src/system/files.js';
import { newMysqlDatabase } from '../support/databases.js';
import { describeWith, gridTool, mysqlUrl, program } from '../support/real-parts.js';
import { record, sh, untilTouched, User } from '../support/user.js';

const checkout = fileURLToPath(new URL('../..', import.meta.url));

const SETTINGS = {
  MYSQL_ROOT_PASSWORD: randomKey(),
  TEMPORAL_DB_PASSWORD: randomKey(),
  BULKFLOW_DB_PASSWORD: randomKey(),
  BULKFLOW_HOME: '/srv/bulkflow',
  BULKFLOW_USER: '1000:1000',
};

/** An account that has never logged in, so MySQL has no cached login for it. Gives its URL. */
async function newAccount(server: string) {
  const database = await newMysqlDatabase(server);
  const url = Object.assign(new URL(database.url), {
    username: `test_${randomKey()}`,
    password: randomKey(),
  });
  const root = await createConnection({ uri: server, allowPublicKeyRetrieval: true });
  onTestFinished(async () => {
    await root.query('drop user if exists ?', [url.username]).finally(() => root.end());
    await database.drop();
  });
  await root.query('create user ? identified by ?', [url.username, url.password]);
  await root.query('grant all on ??.* to ?', [url.pathname.slice(1), url.username]);
  return url;
}

describeWith('the Compose file', gridTool('docker-compose'), (compose) => {
  const config = (env: Record<string, string | undefined>) =>
    execa(compose, ['--env-file', 'deploy/example.env', 'config', '--format', 'json'], {
      cwd: checkout,
      env,
      extendEnv: false,
      reject: false,
    });

  async function services(): Promise<Record<string, any>> {
    const { stdout, stderr } = await config(SETTINGS);
    expect(stderr).toBe('');
    return JSON.parse(stdout).services;
  }

  test.each(Object.keys(SETTINGS))('has no default for %s', async (name) => {
    const { failed, stderr } = await config({ ...SETTINGS, [name]: undefined });
    expect(failed).toBe(true);
    expect(stderr).toContain(name);
  });

  test('publishes its ports on loopback only', async () => {
    const ports = Object.values(await services()).flatMap((service) => service.ports ?? []);
    expect(ports.map(({ host_ip, published }) => `${host_ip}:${published}`)).toEqual([
      '127.0.0.1:3306',
      '127.0.0.1:7233',
      '127.0.0.1:8080',
    ]);
  });

  test('checks the health of every service that stays up', async () => {
    const unchecked = Object.entries(await services()).filter(([, { healthcheck }]) => !healthcheck?.test);
    expect(unchecked.map(([name]) => name)).toEqual(['namespace', 'schema']);
  });

  test('keeps the database and the home, and mounts only files that exist', async () => {
    const { worker, ...others } = await services();
    const home = SETTINGS.BULKFLOW_HOME;
    expect(worker.volumes).toMatchObject([{ source: home, target: home }]);
    expect(worker.environment.BULKFLOW_HOME).toBe(home);
    const volumes = Object.values(others).flatMap((service) => service.volumes ?? []);
    expect(volumes.filter(({ type, source }) => type !== 'bind' || !existsSync(source))).toMatchObject([
      { type: 'volume', target: '/var/lib/mysql' },
    ]);
  });

  describeWith('wired as plain processes', mysqlUrl, (server) => {
    const [container, client, provider] = [new User(), new User(), new User()];

    test('runs a request through a restart of the worker', { timeout: 240_000 }, async () => {
      const { namespace, worker } = await services();
      const { temporalAddress: TEMPORAL_ADDRESS } = await provider.json('up');
      const PATH = `${dirname(process.env.BULKFLOW_TEMPORAL_BIN!)}:${process.env.PATH}`;
      const makeNamespace = () =>
        execa('sh', [namespace.volumes[0].source], {
          env: { ...namespace.environment, TEMPORAL_ADDRESS, PATH },
        });
      await makeNamespace();
      await makeNamespace();

      const account = await newAccount(server);
      const { search } = new URL(worker.environment.BULKFLOW_DATABASE_URL);
      // 127.1 is loopback under a name that bulkflow, as with "mysql", does not take for it.
      const inside = `${account.href.replace('@127.0.0.1', '@127.1')}${search}`;
      const shared = { ...worker.environment, TEMPORAL_ADDRESS, BULKFLOW_HOME: container.home };
      Object.assign(container.env, shared, { BULKFLOW_DATABASE_URL: inside });
      Object.assign(client.env, shared, { BULKFLOW_DATABASE_URL: account.href });

      const health = async () => (await container.run(...worker.healthcheck.test.slice(2))).exitCode;
      async function startWorker() {
        const running = container.run('worker');
        const stop = async () => {
          running.kill();
          return (await running).exitCode;
        };
        onTestFinished(async () => {
          await stop();
        });
        await expect.poll(health, { interval: 1000 }).toBe(0);
        expect((await client.json('up')).pids).toEqual({ temporal: null, worker: running.pid });
        return stop;
      }

      const stopWorker = await startWorker();
      const command = sh(record('ran'), untilTouched('go'));
      await client.ok('submit', client.spec({ name: 'wired', command, jobs: 2, bulkSize: 2, slots: 1 }));
      await expect.poll(() => client.lines('ran')).toEqual(['0.1']);

      // As the systemd unit stops it: SIGTERM to the worker alone.
      expect(await stopWorker()).toBe(0);
      expect(await health()).toBe(3);
      client.touch('go');
      await expect.poll(() => client.lines('ran')).toEqual(['0.1', '1.1']);
      await startWorker();
      await client.ok('wait', 'wired');
      expect(client.lines('ran')).toEqual(['0.1', '1.1']);

      const { workflowService } = await provider.temporal();
      const inNamespace = { namespace: 'bulkflow', execution: { workflowId: 'wired' } };
      await expect(workflowService.describeWorkflowExecution(inNamespace)).resolves.toBeDefined();
    });
  });
});

const unit = join(checkout, 'deploy/bulkflow-worker.service');

test('the systemd unit stops only the worker', () => {
  expect(readFileSync(unit, 'utf8')).toMatch(/^KillMode=process$/m);
});

test.skipIf(!program('systemd-analyze'))('systemd accepts the unit', async () => {
  const { stderr } = await execa('systemd-analyze', ['verify', unit]);
  expect(stderr).not.toContain('bulkflow-worker');
});

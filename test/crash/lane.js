// One home with its ledger and its processes.
import * as fs from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import getPort from 'get-port';
import { createConnection } from 'mysql2/promise';
import { openLedger } from '../../dist/store/ledger.js';
import { identify, isAlive } from '../../dist/system/processes.js';
import { WRAPPED_COMMANDS } from './steps.js';
import { beside, linesOf, sleep, until } from './tools.js';

const CLI = beside('../../dist/cli/main.js');
const COMMAND_LIMIT_MS = 90_000;
const COMMAND_TRIES = 8;

const IMPATIENT = {
  BULKFLOW_QUERY_INTERVAL: '2s',
  BULKFLOW_COMMAND_TIMEOUT: '8s',
  BULKFLOW_FILE_DELAY: '1s',
};

export class Lane {
  #extraWorkers = [];
  #mysqlPort;

  constructor(name, run) {
    this.name = name;
    this.run = run;
    this.folder = join(run.folder, name);
    this.home = this.path('home');
    const realPath = `${beside('../stand-ins/glite/bin')}:${process.env.PATH}`;
    this.env = {
      ...IMPATIENT,
      PATH: `${this.path('wrappers')}:${realPath}`,
      SLURM_CONF: process.env.SLURM_CONF,
      GLITE_STAND_IN_HOME: this.path('wms'),
      BULKFLOW_HOME: this.home,
      BULKFLOW_TEMPORAL_BIN: run.temporal,
      NODE_OPTIONS: `--import=${new URL('preload.js', import.meta.url).href}`,
      CRASH_LANE: this.folder,
      CRASH_REAL_PATH: realPath,
      CRASH_ONE_STEP: run.oneStep ? '1' : '',
    };
  }

  path(name) {
    return join(this.folder, name);
  }

  note(text) {
    this.run.note(`${this.name}: ${text}`);
  }

  async open() {
    fs.mkdirSync(this.path('wrappers'), { recursive: true });
    fs.writeFileSync(this.path('forgotten'), '');
    for (const command of this.run.schedulers.flatMap((name) => WRAPPED_COMMANDS[name] ?? []))
      fs.symlinkSync(beside('wrapper.sh'), this.path(`wrappers/${command}`));
    if (this.name === 'mysql') {
      this.#mysqlPort = await getPort({ host: '127.0.0.1' });
      const [url] = /mysql:\S+/.exec(await this.mysql('start'));
      const connection = await createConnection({ uri: url, allowPublicKeyRetrieval: true });
      await connection.query('create database crash').finally(() => connection.end());
      this.env.BULKFLOW_DATABASE_URL = `${url}crash`;
    }
    this.ledger = await openLedger(this.env);
  }

  async close() {
    for (const worker of this.#extraWorkers) await this.stop(worker);
    if (this.ledger) await this.#start(['down']);
    await this.ledger?.db.destroy();
    if (this.#mysqlPort) await this.mysql('stop');
  }

  /** The lane's own server, never the one that other tests share. */
  async mysql(action) {
    const env = { MYSQL_TEST_FOLDER: this.path('mysqld'), MYSQL_TEST_PORT: String(this.#mysqlPort) };
    return (await execa(beside('../../.ci/mysql'), [action], { env })).stdout;
  }

  /** Gives nothing while MySQL is away. */
  read(query) {
    return query(this.ledger.db).catch((error) => {
      if (!error.fatal && !/ECONN|EPIPE|PROTOCOL_/.test(error.code)) throw error;
    });
  }

  #start(args, options = { timeout: COMMAND_LIMIT_MS }) {
    const setting = { cwd: this.folder, env: this.env, extendEnv: false, reject: false };
    return execa(process.execPath, [CLI, ...args], { ...setting, ...options });
  }

  /** Repeats a command until it succeeds, as a user would. The first try may be killed. */
  async command(args, killAfterMs) {
    for (let tries = 1; ; tries++) {
      const child = this.#start(args);
      const timer = tries === 1 && killAfterMs && setTimeout(() => child.kill('SIGKILL'), killAfterMs);
      const { exitCode, signal, stdout, stderr, shortMessage } = await child;
      clearTimeout(timer);
      if (exitCode === 0) return stdout;
      if (signal === 'SIGKILL') {
        this.killed(`the command ${args[0]}`);
        continue;
      }
      const complaint = `${args.join(' ')} ended with ${exitCode ?? signal}: ${stderr || shortMessage}`;
      this.note(complaint);
      this.run.count('Commands that failed and were repeated');
      if (tries === COMMAND_TRIES) throw new Error(complaint);
      await sleep(1000);
    }
  }

  /** The embedded `temporal`, `worker` or `keeper`, if it runs. */
  service(name) {
    const file = join(this.home, 'services', `${hostname()}.json`);
    const entry = fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, 'utf8'))[name] : undefined;
    const id = entry?.process ?? entry;
    return id && isAlive(id) ? { ...id, port: entry.port } : undefined;
  }

  workers() {
    return [this.service('worker') ?? [], this.#extraWorkers.filter(isAlive)].flat();
  }

  addWorker() {
    const log = fs.openSync(this.path('extra-workers.log'), 'a');
    const worker = identify(this.#start(['worker'], { stdio: ['ignore', log, log] }).pid);
    fs.closeSync(log);
    this.#extraWorkers.push(worker);
    return worker;
  }

  /** A pid is signalled only while it still names the process that it did. */
  signal(id, signal) {
    try {
      return id !== undefined && isAlive(id) && process.kill(id.pid, signal);
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
      return false;
    }
  }

  async stop(id) {
    const wasAlive = this.signal(id, 'SIGKILL');
    if (wasAlive) await until(10_000, () => !isAlive(id), 10);
    return wasAlive;
  }

  async kill(id, what) {
    if (await this.stop(id)) this.killed(what);
  }

  killed(what) {
    this.run.kills++;
    this.befell(`Kills of ${what}`);
  }

  befell(figure) {
    this.run.count(figure);
    this.note(figure);
  }

  /** Has a worker get `signal` at one of the moments, and gives which and whom. See preload.js. */
  async trap({ signal, count = 1, moments, limitMs }) {
    const hits = () => linesOf(this.path('hits'));
    const before = hits().length;
    fs.writeFileSync(this.path('arming'), [signal, count, ...moments, ''].join('\n'));
    fs.renameSync(this.path('arming'), this.path('armed'));
    await until(limitMs, () => hits()[before], 50);
    try {
      fs.unlinkSync(this.path('armed'));
      return undefined;
    } catch (error) {
      if (error.code !== 'ENOENT') throw error;
    }
    const [moment, pid] = (await until(5000, () => hits()[before], 10))?.split(' ') ?? [];
    if (moment) this.note(`SIG${signal} at ${moment}`);
    return moment && { moment, worker: identify(Number(pid)) };
  }
}

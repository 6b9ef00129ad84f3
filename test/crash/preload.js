// Loaded through NODE_OPTIONS. In a worker it counts commits and file operations by kind, and signals its own
// process at the armed one. The file `armed` holds a signal, a count, and then one moment a line.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { dirname, join } from 'node:path';
import { isMainThread } from 'node:worker_threads';
import { COMMITS, FILE_OPERATIONS } from './steps.js';

const { CRASH_LANE, CRASH_ONE_STEP } = process.env;
const counts = new Map();

function reach(moment) {
  const armed = join(CRASH_LANE, 'armed');
  try {
    const [signal, count, ...moments] = fs.readFileSync(armed, 'utf8').split('\n');
    if (!moments.includes(moment)) return;
    counts.set(moment, (counts.get(moment) ?? 0) + 1);
    if (counts.get(moment) % Number(count) !== 0) return;
    // Of several workers and wrappers, only one can remove the file.
    fs.unlinkSync(armed);
    fs.appendFileSync(join(CRASH_LANE, 'hits'), `${moment} ${process.pid}\n`);
    process.kill(process.pid, `SIG${signal}`);
  } catch (error) {
    if (error.code !== 'ENOENT') throw error;
  }
}

async function around(steps, work) {
  for (const step of steps) reach(`${step}:before`);
  const result = await work();
  for (const step of steps) {
    fs.appendFileSync(join(CRASH_LANE, 'passed'), `${step}\n`);
    reach(`${step}:after`);
  }
  return result;
}

function watchCommits({ prototype: driver }) {
  const { beginTransaction, commitTransaction } = driver;
  const statements = new WeakMap();
  driver.beginTransaction = function (connection, ...rest) {
    if (!statements.has(connection)) {
      const execute = connection.executeQuery.bind(connection);
      connection.executeQuery = (statement) => {
        statements.get(connection)?.push(statement);
        return execute(statement);
      };
    }
    statements.set(connection, []);
    return beginTransaction.call(this, connection, ...rest);
  };
  driver.commitTransaction = function (connection) {
    const steps = Object.keys(COMMITS).filter((step) => statements.get(connection).some(COMMITS[step]));
    statements.set(connection, undefined);
    return around(steps, () => commitTransaction.call(this, connection));
  };
}

function watchFiles(step, name, pattern) {
  const real = fs.promises[name];
  fs.promises[name] = (...args) => {
    const path = args[name === 'rename' ? 1 : 0];
    return around(pattern.test(path) ? [step] : [], async () => {
      const result = await real(...args);
      if (CRASH_ONE_STEP && step === 'submit/local-prepare' && pattern.test(path)) startLocal(dirname(path));
      return result;
    });
  };
}

function startLocal(held) {
  const queued = held.replace(/held(\/[^/]+)$/, 'queue$1');
  fs.mkdirSync(dirname(queued), { recursive: true });
  fs.renameSync(held, queued);
}

if (isMainThread && process.argv[2] === 'worker') {
  // Wrappers signal their parent only if it is this process.
  process.env.CRASH_WORKER = String(process.pid);
  const { MysqlDriver, SqliteDriver } = await import('kysely');
  [MysqlDriver, SqliteDriver].forEach(watchCommits);
  for (const [step, [name, pattern]] of Object.entries(FILE_OPERATIONS)) watchFiles(step, name, pattern);
  syncBuiltinESMExports();
}

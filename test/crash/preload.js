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

function approach(steps) {
  for (const step of steps) reach(`${step}:before`);
}

function pass(steps) {
  for (const step of steps) {
    fs.appendFileSync(join(CRASH_LANE, 'passed'), `${step}\n`);
    reach(`${step}:after`);
  }
}

const transactions = new WeakMap();

/** The steps that this statement completes, which are none unless it is a commit. */
function stepsOf(connection, sql, parameters) {
  const earlier = transactions.get(connection) ?? [];
  transactions.set(connection, /^(commit|rollback)$/.test(sql) ? [] : [...earlier, { sql, parameters }]);
  return sql === 'commit' ? Object.keys(COMMITS).filter((step) => earlier.some(COMMITS[step])) : [];
}

// The query builder is inside the command line's bundle, so commits are watched at the databases' own drivers.
function watchSqlite({ prototype }) {
  const { prepare } = prototype;
  prototype.prepare = function (sql) {
    const statement = prepare.call(this, sql);
    const run = statement.run.bind(statement);
    statement.run = (parameters) => {
      const steps = stepsOf(this, sql, parameters);
      approach(steps);
      const result = run(parameters);
      pass(steps);
      return result;
    };
    return statement;
  };
}

function watchMysql({ prototype }) {
  const { query } = prototype;
  prototype.query = function (sql, parameters, callback) {
    const steps = stepsOf(this, sql, parameters);
    if (steps.length === 0) return query.call(this, sql, parameters, callback);
    approach(steps);
    return query.call(this, sql, parameters, (error, ...results) => {
      if (!error) pass(steps);
      callback(error, ...results);
    });
  };
}

function watchFiles(step, name, pattern) {
  const real = fs.promises[name];
  fs.promises[name] = async (...args) => {
    const path = args[name === 'rename' ? 1 : 0];
    const steps = pattern.test(path) ? [step] : [];
    approach(steps);
    const result = await real(...args);
    if (CRASH_ONE_STEP && steps.includes('submit/local-prepare')) startLocal(dirname(path));
    pass(steps);
    return result;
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
  watchSqlite((await import('libsql')).default);
  watchMysql((await import('mysql2')).default.PoolConnection);
  for (const [step, [name, pattern]] of Object.entries(FILE_OPERATIONS)) watchFiles(step, name, pattern);
  syncBuiltinESMExports();
}

/**
 * The process that runs local jobs. It is apart from the worker so that the queue drains while the worker is
 * down, and because forking a small process is several times cheaper. It ends when it has nothing to do; if
 * it dies, the next query starts another, which adopts the jobs.
 */
import { getPriority, setPriority } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import lockfile from 'proper-lockfile';
import { codeOf } from '../../model/errors.js';
import { Runner } from './runner.js';
import { NICENESS, Spool } from './spool.js';

const REFRESH_INTERVAL_MS = 50;
const IDLE_LIMIT_MS = 3000;

const spool = new Spool(process.cwd());
await lockfile.lock(...spool.runnerLock).catch((error: unknown) => {
  if (codeOf(error) === 'ELOCKED') process.exit(0);
  throw error;
});

// Jobs inherit it.
setPriority(Math.max(getPriority(), NICENESS));

const runner = new Runner(spool);
for (let busyAt = Date.now(); Date.now() - busyAt < IDLE_LIMIT_MS; await sleep(REFRESH_INTERVAL_MS)) {
  runner.refresh();
  if (!runner.isIdle) busyAt = Date.now();
}

import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Bulkflow } from 'bulkflow';

export const SIMULATED = fileURLToPath(new URL('simulated-scheduler.js', import.meta.url));
export const CLI = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));

export async function withFolder(use) {
  const folder = await mkdtemp(join(tmpdir(), 'bulkflow-bench-'));
  try {
    return await use(folder);
  } finally {
    await rm(folder, { recursive: true, maxRetries: 3 });
  }
}

/** Gives `use` a new folder with a home in it whose services are up, and removes all of it afterwards. */
export const withHome = (use, settings = {}) =>
  withFolder(async (folder) => {
    const env = { ...process.env, ...settings, BULKFLOW_HOME: join(folder, 'home') };
    const bulkflow = await Bulkflow.open({ env });
    try {
      return await use({ folder, env, bulkflow, services: await bulkflow.up() });
    } finally {
      await bulkflow.close();
      await Bulkflow.down({ env });
    }
  });

/** `VmRSS` is now, and `VmHWM` the peak. */
export async function memoryMiB(pid, field) {
  const status = await readFile(`/proc/${pid}/status`, 'utf8');
  return Math.round(new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1] / 1024);
}

export async function secondsOf(work) {
  const startedAt = performance.now();
  await work();
  return (performance.now() - startedAt) / 1000;
}

export async function until(isReached, intervalMs = 100) {
  while (!(await isReached())) await sleep(intervalMs);
}

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

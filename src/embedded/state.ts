/** What is known of a home's background processes. */
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import lockfile from 'proper-lockfile';
import writeFileAtomic from 'write-file-atomic';
import { ifExists } from '../system/files.js';
import type { ProcessId } from '../system/processes.js';

export interface EmbeddedTemporal {
  readonly port: number;
  readonly uiPort: number;
  readonly process?: ProcessId;
}

export interface EmbeddedWorker {
  readonly process: ProcessId;
  readonly storeId: string;
  readonly temporalAddress: string;
}

export interface EmbeddedState {
  /** Kept after `down`, so that links still work after the next `up`. */
  readonly temporal?: EmbeddedTemporal;
  readonly worker?: EmbeddedWorker;
}

export const LOOPBACK = '127.0.0.1';

const stateFile = (home: string): string => join(home, 'services.json');

export async function readState(home: string): Promise<EmbeddedState> {
  return JSON.parse((await ifExists(readFile(stateFile(home), 'utf8'))) ?? '{}') as EmbeddedState;
}

export async function updateState(home: string, change: EmbeddedState): Promise<void> {
  await writeFileAtomic(stateFile(home), JSON.stringify({ ...(await readState(home)), ...change }, null, 2));
}

/** Commands that start or stop services take turns. One that was killed holds the others up for seconds. */
export async function withServicesLock<Result>(home: string, work: () => Promise<Result>): Promise<Result> {
  const retries = { forever: true, minTimeout: 50, maxTimeout: 200 };
  const release = await lockfile.lock(stateFile(home), { realpath: false, stale: 5000, retries });
  try {
    return await work();
  } finally {
    await release();
  }
}

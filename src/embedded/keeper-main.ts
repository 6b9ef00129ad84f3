/**
 * Runs `up` again when an embedded service has died. It loads little, since it mostly sleeps. `down` ends it, and so
 * does the removal of the home.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { messageOf } from '../model/errors.js';
import { renewClaim } from '../system/claim.js';
import { homeOf } from '../system/environment.js';
import { builtFile } from '../system/files.js';
import { pause } from '../system/loop.js';
import { isAlive } from '../system/processes.js';
import { readState, servicesIn, stopServices } from './state.js';

const LOOK_INTERVAL_MS = 1000;
const LONGEST_PAUSE_MS = 10_000;

const home = homeOf(process.env);

async function restart(): Promise<boolean> {
  console.log(`${new Date().toISOString()} A service has died, and is started again`);
  const up = spawn(process.execPath, [builtFile('cli/main.js'), 'up'], {
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  return (await once(up, 'exit'))[0] === 0;
}

// A full disk takes the log, and must not take the keeper.
process.stdout.on('error', () => undefined);

async function look(): Promise<'well' | 'unwell' | 'dismissed'> {
  const state = await readState(home);
  if (state.keeper?.pid !== process.pid) return 'dismissed';
  if (!(await renewClaim(home))) {
    await stopServices({ ...state, keeper: undefined });
    return 'dismissed';
  }
  return servicesIn(state).every(isAlive) || (await restart()) ? 'well' : 'unwell';
}

for (let pauseMs = LOOK_INTERVAL_MS; ; await pause(pauseMs)) {
  // A home on a network file system may be away for a while.
  const finding = await look().catch((error: unknown) => console.log(messageOf(error)));
  if (finding === 'dismissed') break;
  pauseMs = finding === 'well' ? LOOK_INTERVAL_MS : Math.min(2 * pauseMs, LONGEST_PAUSE_MS);
}

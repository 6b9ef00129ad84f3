import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../model/errors.js';
import type { Environment } from './environment.js';

/** A pid alone may name a stranger after a reboot or a wrap-around. With its start time it cannot. */
export interface ProcessId {
  readonly host: string;
  readonly pid: number;
  /** Clock ticks from boot to the start of the process. */
  readonly started: string;
}

/** Reads a line of `/proc/PID/stat`. A zombie counts as gone. */
export function parseProcessStat(stat: string, host: string): ProcessId | undefined {
  // The second field is the program's name, which may hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const [state, started] = [fields[0], fields[19]];
  if (started === undefined || state === 'Z' || state === 'X') return undefined;
  return { host, pid: Number.parseInt(stat), started };
}

export function identify(pid: number): ProcessId | undefined {
  try {
    return parseProcessStat(readFileSync(`/proc/${pid}/stat`, 'utf8'), hostname());
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ESRCH') return undefined;
    throw error;
  }
}

export function thisProcess(): ProcessId {
  const id = identify(process.pid);
  if (!id) throw new Error('bulkflow needs Linux: /proc is missing');
  return id;
}

export function isHere(id: ProcessId): boolean {
  return id.host === hostname();
}

export function isAlive(id: ProcessId): boolean {
  return isHere(id) && identify(id.pid)?.started === id.started;
}

export function signalGroup(leader: number, signal: NodeJS.Signals): void {
  try {
    process.kill(-leader, signal);
  } catch (error) {
    if (codeOf(error) !== 'ESRCH') throw error;
  }
}

/** Asks a group leader and its group to end, and insists after `graceMs`. */
export async function stopGroup(leader: ProcessId, graceMs: number): Promise<void> {
  if (!isAlive(leader)) return;
  signalGroup(leader.pid, 'SIGTERM');
  await untilGone(leader, graceMs);
  signalGroup(leader.pid, 'SIGKILL');
  await untilGone(leader, graceMs);
}

async function untilGone(id: ProcessId, limitMs: number): Promise<void> {
  const deadline = Date.now() + limitMs;
  while (isAlive(id) && Date.now() < deadline) await sleep(25);
}

export interface Daemon {
  readonly command: readonly [string, ...string[]];
  readonly directory: string;
  readonly env: Environment;
  readonly logFile: string;
}

/** The shell becomes the program, with the same pid, once it reads a line. Without one it ends. */
const AWAIT_GO = 'read -r go && exec "$@" </dev/null';

/**
 * Starts a process that outlives this one and its terminal. It runs only after `record` has succeeded, so a crash
 * leaves none that nobody knows of.
 */
export async function startDaemon(
  { command, directory, env, logFile }: Daemon,
  record?: (process: ProcessId) => Promise<void>,
): Promise<ProcessId> {
  const log = openSync(logFile, 'a', 0o600);
  const child = spawn('/bin/sh', ['-c', AWAIT_GO, 'sh', ...command], {
    cwd: directory,
    env,
    detached: true,
    stdio: ['pipe', log, log],
  });
  try {
    await once(child, 'spawn');
    const id = identify(child.pid ?? 0);
    if (!id) throw new Error(`${command[0]} ended before it began`);
    await record?.(id);
    await new Promise((resolve) => child.stdin?.on('error', resolve).write('\n', resolve));
    return id;
  } finally {
    child.stdin?.destroy();
    child.unref();
    closeSync(log);
  }
}

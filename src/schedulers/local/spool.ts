/**
 * The local scheduler's state, all of it on disk so that any process may die.
 *
 * A submission is a folder, which moves from `held` to `queue` to start. A slot belongs to whoever first
 * creates the file of its number there: the shell that runs it, or a cancellation.
 */
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { codeOf } from '../../model/errors.js';
import { isAlive, isHere, parseProcessStat, type ProcessId } from '../../system/processes.js';

export interface Ticket {
  readonly script: string;
  readonly slotCount: number;
  readonly request: string;
  readonly bulk: number;
  /** The request's own number of slots, if it has one. */
  readonly slots?: number;
}

export type Claim = { readonly state: 'ended' } | { readonly state: 'running'; readonly process?: ProcessId };

export const TICKET_FILE = 'ticket.json';

/** Jobs must starve neither the worker that looks after them nor the person at the machine. */
export const NICENESS = 10;

/** Claims `$1` for this process on the host `$2`, and then runs the script `$3` for the slot `$4`. */
export const CLAIM_AND_RUN = [
  'read -r stat </proc/$$/stat && set -C && printf "%s\\n" "$2" "$stat" >"$1" && set +C || exit',
  // Where Linux shares the CPU out by session, only the session's own niceness counts.
  `echo ${NICENESS} 2>/dev/null >/proc/$$/autogroup`,
  'script=$3 && shift 3 && . "$script"',
].join('\n');

/** A claim is created, then written. One that stays empty for this long has lost its writer. */
const EMPTY_CLAIM_LIMIT_MS = 60_000;

const RUNNER_STALE_MS = 4000;

export class Spool {
  readonly root: string;
  readonly held: string;
  readonly queue: string;

  constructor(root: string) {
    this.root = root;
    this.held = join(root, 'held');
    this.queue = join(root, 'queue');
  }

  /** One runner serves a spool on each host. */
  get runnerLock(): [file: string, options: { realpath: false; stale: number }] {
    return [join(this.root, `runner-${hostname()}`), { realpath: false, stale: RUNNER_STALE_MS }];
  }

  claimFile(handle: string, slot: number): string {
    return join(this.queue, handle, String(slot));
  }

  started(): string[] {
    return unlessGone(() => readdirSync(this.queue)) ?? [];
  }

  ticket(handle: string): Ticket | undefined {
    return unlessGone(
      () => JSON.parse(readFileSync(join(this.queue, handle, TICKET_FILE), 'utf8')) as Ticket,
    );
  }

  claimedSlots(handle: string): Set<number> | undefined {
    const names = unlessGone(() => readdirSync(join(this.queue, handle)));
    return names && new Set(names.filter((name) => name !== TICKET_FILE).map(Number));
  }

  isFree(handle: string, slot: number): boolean {
    return existsSync(join(this.queue, handle)) && !existsSync(this.claimFile(handle, slot));
  }

  readClaim(handle: string, slot: number): Claim {
    const file = this.claimFile(handle, slot);
    const [host, stat] = unlessGone(() => readFileSync(file, 'utf8'))?.split('\n') ?? [];
    if (host === '') {
      const createdAt = unlessGone(() => statSync(file).mtimeMs) ?? 0;
      return { state: Date.now() - createdAt < EMPTY_CLAIM_LIMIT_MS ? 'running' : 'ended' };
    }
    const process = host && stat ? parseProcessStat(stat, host) : undefined;
    // A process on another host cannot be seen from here, and not knowing changes nothing.
    return process && (!isHere(process) || isAlive(process))
      ? { state: 'running', process }
      : { state: 'ended' };
  }

  /** Takes a slot so that it never runs. Gives false if it was already taken. */
  block(handle: string, slot: number): boolean {
    return [this.held, this.queue].some((folder) => {
      try {
        writeFileSync(join(folder, handle, String(slot)), 'cancelled\n', { flag: 'wx' });
        return true;
      } catch (error) {
        if (codeOf(error) === 'EEXIST' || codeOf(error) === 'ENOENT') return false;
        throw error;
      }
    });
  }
}

function unlessGone<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

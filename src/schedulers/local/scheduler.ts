/** Runs jobs as processes on the worker's machine. */
import { existsSync } from 'node:fs';
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import lockfile from 'proper-lockfile';
import { builtFile, ifExists, remove } from '../../system/files.js';
import { pause } from '../../system/loop.js';
import { isAlive, isHere, startDaemon, stopGroup, type ProcessId } from '../../system/processes.js';
import type { Scheduler, SchedulerContext, SlotReport, Slots, Submission } from '../scheduler.js';
import { Spool, TICKET_FILE, type Ticket } from './spool.js';

const STOP_GRACE_MS = 3000;

export function localScheduler({ home }: SchedulerContext): Scheduler {
  const spool = new Spool(join(home, 'local'));
  let runner: Promise<ProcessId | undefined> = Promise.resolve(undefined);

  async function findRunner(known: ProcessId | undefined): Promise<ProcessId | undefined> {
    if ((known && isAlive(known)) || (await lockfile.check(...spool.runnerLock))) return known;
    return startDaemon({
      command: [process.execPath, builtFile('schedulers/local/runner-main.js')],
      directory: spool.root,
      env: {},
      logFile: join(spool.root, 'runner.log'),
    });
  }

  async function ensureRunner(): Promise<void> {
    runner = runner.then(findRunner, () => findRunner(undefined));
    await runner;
  }

  async function start(handle: string): Promise<void> {
    await mkdir(spool.queue, { recursive: true });
    await ifExists(rename(join(spool.held, handle), join(spool.queue, handle)));
    await ensureRunner();
  }

  function report({ key, handle, slots }: Slots): SlotReport[] {
    // In this order, a submission that moves between the two looks is still seen.
    const claimed = existsSync(join(spool.held, handle)) ? new Set() : spool.claimedSlots(handle);
    if (!claimed) return [];
    return slots.map((slot) => ({
      key,
      slot,
      state: claimed.has(slot) ? spool.readClaim(handle, slot).state : 'queued',
    }));
  }

  async function stop(handle: string, slot: number): Promise<void> {
    for (
      let claim = spool.readClaim(handle, slot);
      claim.state === 'running';
      claim = spool.readClaim(handle, slot)
    ) {
      if (claim.process && !isHere(claim.process)) {
        throw new Error(`A local job runs on ${claim.process.host}, and only a worker there can stop it`);
      }
      await (claim.process ? stopGroup(claim.process, STOP_GRACE_MS) : pause(50));
    }
  }

  async function forget(submissions: readonly Submission[]): Promise<void> {
    for (const { key } of submissions)
      await Promise.all([remove(join(spool.held, key)), remove(join(spool.queue, key))]);
  }

  return {
    name: 'local',
    supportsBulk: true,
    queryIntervalMs: 2000,
    fileDelayMs: 0,

    async prepare({ key, spec, bulk, indices, script }) {
      const ticket: Ticket = {
        script,
        slotCount: indices.length,
        bulk,
        request: spec.name,
        slots: spec.slots,
      };
      await mkdir(join(spool.held, key), { recursive: true });
      await writeFile(join(spool.held, key, TICKET_FILE), JSON.stringify(ticket), { flush: true });
      return key;
    },

    start: ({ handle }) => start(handle),

    async query(submissions) {
      const reports = submissions.flatMap(report);
      if (reports.some(({ state }) => state === 'queued')) await ensureRunner();
      return reports;
    },

    async cancel(submissions) {
      // All are blocked before any is stopped, or the runner would fill the freed places.
      const taken = submissions.flatMap(({ handle, slots }) =>
        slots.filter((slot) => !spool.block(handle, slot)).map((slot) => ({ handle, slot })),
      );
      await Promise.all(taken.map(({ handle, slot }) => stop(handle, slot)));
    },

    discard: forget,
    release: forget,
    check: () => Promise.resolve(`runs ${availableParallelism()} jobs at a time by default`),
  };
}

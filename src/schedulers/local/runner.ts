/** Starts queued slots as others end. */
import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { availableParallelism, hostname } from 'node:os';
import { range } from '../../model/collections.js';
import { spaceProblem } from '../../system/disk.js';
import { isAlive, isHere, signalGroup, type ProcessId } from '../../system/processes.js';
import { CLAIM_AND_RUN, type Spool, type Ticket } from './spool.js';

interface Queued {
  readonly handle: string;
  readonly ticket: Ticket;
  readonly pending: number[];
}

interface Running {
  readonly ticket: Ticket;
  /** Set for a slot that an earlier runner started, and that has to be watched. */
  readonly adopted?: ProcessId;
}

export class Runner {
  readonly #spool: Spool;
  readonly #cpus = availableParallelism();
  readonly #running = new Set<Running>();
  #known = new Set<string>();
  /** For each request, its submissions with slots yet to start, earliest bulk first. */
  readonly #queues = new Map<string, Queued[]>();

  constructor(spool: Spool) {
    this.#spool = spool;
  }

  get isIdle(): boolean {
    return this.#running.size === 0 && this.#queues.size === 0;
  }

  /** Notices new submissions, and the end of adopted slots. */
  refresh(): void {
    const handles = this.#spool.started();
    for (const handle of handles) if (!this.#known.has(handle)) this.#admit(handle);
    this.#known = new Set(handles);
    for (const slot of this.#running) {
      if (slot.adopted && !isAlive(slot.adopted)) this.#finish(slot, slot.adopted.pid);
    }
    this.#fill();
  }

  #admit(handle: string): void {
    const ticket = this.#spool.ticket(handle);
    const claimed = this.#spool.claimedSlots(handle);
    if (!ticket || !claimed) return;
    for (const slot of claimed) {
      const claim = this.#spool.readClaim(handle, slot);
      if (claim.state === 'running' && claim.process && isHere(claim.process)) {
        this.#running.add({ ticket, adopted: claim.process });
      }
    }
    const pending = range(ticket.slotCount).filter((slot) => !claimed.has(slot));
    if (pending.length === 0) return;
    const queue = this.#queues.get(ticket.request) ?? [];
    const place = queue.findLastIndex((queued) => queued.ticket.bulk <= ticket.bulk) + 1;
    queue.splice(place, 0, { handle, ticket, pending });
    this.#queues.set(ticket.request, queue);
  }

  #fill(): void {
    // Jobs that started now could leave no result.
    if (this.#queues.size > 0 && existsSync(this.#spool.root) && spaceProblem(this.#spool.root)) return;
    for (let next = this.#next(); next; next = this.#next()) {
      const { request } = next.ticket;
      const slot = next.pending.shift();
      const queue = this.#queues.get(request) ?? [];
      // Deleting and setting sends the request to the back, so that requests take turns.
      this.#queues.delete(request);
      if (next.pending.length === 0) queue.shift();
      if (queue.length > 0) this.#queues.set(request, queue);
      if (slot !== undefined && this.#spool.isFree(next.handle, slot)) this.#launch(next, slot);
    }
  }

  #next(): Queued | undefined {
    return [...this.#queues.values()]
      .map(([first]) => first)
      .find((first) => first && this.#hasRoom(first.ticket));
  }

  /** A request with a number of slots has them to itself. All others share one slot for each CPU. */
  #hasRoom({ request, slots }: Ticket): boolean {
    const rivals = [...this.#running].filter(({ ticket }) =>
      slots === undefined ? ticket.slots === undefined : ticket.request === request,
    );
    return rivals.length < (slots ?? this.#cpus);
  }

  #launch({ handle, ticket }: Queued, slot: number): void {
    const args = [this.#spool.claimFile(handle, slot), hostname(), ticket.script, String(slot)];
    const child = spawn('/bin/sh', ['-c', CLAIM_AND_RUN, 'sh', ...args], {
      env: {},
      detached: true,
      stdio: ['ignore', 'ignore', 'inherit'],
    });
    const running = { ticket };
    this.#running.add(running);
    child.once('exit', () => {
      this.#finish(running, child.pid);
      this.#fill();
    });
  }

  /** Whatever a job left in the background ends with it, as on a batch system. */
  #finish(slot: Running, group: number | undefined): void {
    this.#running.delete(slot);
    if (group !== undefined) signalGroup(group, 'SIGKILL');
  }
}

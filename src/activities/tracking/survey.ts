/** Asks the scheduler about all its jobs at once, and acts on the answer. */
import pMap from 'p-map';
import { groupBy } from '../../model/collections.js';
import { messageOf } from '../../model/errors.js';
import { slotId } from '../../model/manifest.js';
import type { Failure } from '../../model/states.js';
import type { Scheduler, SlotReport } from '../../schedulers/scheduler.js';
import type { SchedulerSettings } from '../../schedulers/settings.js';
import { liveAttempts, recordNews } from '../../store/attempts.js';
import { updateRequest, withRequest } from '../../store/requests.js';
import type { Desk } from '../services.js';
import { bySubmission, liveSlots, recordedSubmissions, type LiveSlot } from '../slots.js';
import { accountFor, type Judged } from './account.js';

/** A slot is lost once this many good queries in a row have not shown it. */
const QUERIES_UNTIL_LOST = 3;

const VANISHED: Failure = {
  cause: 'lost',
  detail: 'the scheduler no longer knows the job, and it left no result',
};
const DIED: Failure = { cause: 'lost', detail: 'the job ended without leaving a result' };

type Reports = ReadonlyMap<string, SlotReport>;

/** How long a slot has been over, or unknown, without its results. */
interface Silence {
  readonly since: number;
  readonly misses: number;
}

const idOf = ({ submission, slot }: LiveSlot): string => slotId(submission.key, slot);
const indexed = (reports: readonly SlotReport[]): Reports =>
  new Map(reports.map((report) => [slotId(report.key, report.slot), report]));
const slotsOf = async (desk: Desk, bulks?: readonly number[]): Promise<LiveSlot[]> =>
  liveSlots(desk, await liveAttempts(desk.ledger.db, desk.request.name, { bulks }));

export class Survey {
  readonly #scheduler: Scheduler;
  readonly #intervalMs: number;
  readonly #fileDelayMs: number;
  #nextQueryAt = 0;
  #silences = new Map<string, Silence>();

  constructor(scheduler: Scheduler, settings: SchedulerSettings) {
    this.#scheduler = scheduler;
    this.#intervalMs = scheduler.queryIntervalMs ?? settings.queryIntervalMs;
    this.#fileDelayMs = scheduler.fetch ? 0 : (scheduler.fileDelayMs ?? settings.fileDelayMs);
  }

  /** Queries the scheduler if that is due, and otherwise glances at its files. Says whether there was news. */
  async step(desks: readonly Desk[]): Promise<boolean> {
    if (Date.now() < this.#nextQueryAt) return this.#glance(desks);
    this.#nextQueryAt = Date.now() + this.#intervalMs;
    await this.#query(desks);
    return false;
  }

  async #glance(desks: readonly Desk[]): Promise<boolean> {
    if (!this.#scheduler.glance) return false;
    const submissions = (await pMap(desks, (desk) => recordedSubmissions(desk))).flat();
    const reports = indexed(await this.#scheduler.glance(submissions));
    const keys = new Set([...reports.values()].map(({ key }) => key));
    const changed = groupBy(
      submissions.filter(({ key }) => keys.has(key)),
      ({ spec }) => spec.name,
    );
    await eachOf(
      desks.filter(({ request }) => changed.has(request.name)),
      async (desk) => {
        const slots = await slotsOf(
          desk,
          changed.get(desk.request.name)?.map(({ bulk }) => bulk),
        );
        await this.#act(
          desk,
          slots.filter((slot) => reports.has(idOf(slot))),
          reports,
        );
      },
    );
    return reports.size > 0;
  }

  /** A query that fails changes no job. */
  async #query(desks: readonly Desk[]): Promise<void> {
    const watched = new Map(await pMap(desks, async (desk) => [desk, await slotsOf(desk)] as const));
    const slots = [...watched.values()].flat();
    const answer = slots.length === 0 ? [] : this.#scheduler.query(bySubmission(slots));
    const reports = indexed(
      await Promise.resolve(answer).catch(async (error: unknown) => {
        await eachOf(desks, (desk) =>
          note(desk, `${this.#scheduler.name} could not be asked about its jobs: ${messageOf(error)}`),
        );
        throw error;
      }),
    );
    const silent = slots.map(idOf).filter((id) => (reports.get(id)?.state ?? 'ended') === 'ended');
    this.#silences = new Map(
      silent.map((id) => {
        const { since = Date.now(), misses = 0 } = this.#silences.get(id) ?? {};
        return [id, { since, misses: reports.has(id) ? 0 : misses + 1 }];
      }),
    );
    await eachOf(desks, async (desk) => {
      const own = watched.get(desk) ?? [];
      try {
        await this.#act(desk, own, reports);
      } catch (error) {
        await note(desk, `Some jobs' ends could not be recorded yet: ${messageOf(error)}`);
        throw error;
      }
      await note(desk, commonestReason(own, reports), own.length > 0 ? Date.now() : undefined);
    });
  }

  async #act(desk: Desk, slots: readonly LiveSlot[], reports: Reports): Promise<void> {
    const running = slots.filter((slot) => reports.get(idOf(slot))?.state === 'running');
    // On a shared file system each job of a pack says itself when it starts.
    const started = running.flatMap(({ attempts }) =>
      this.#scheduler.fetch ? attempts : attempts.slice(0, 1),
    );
    await recordNews(desk.ledger.db, desk.request.name, {
      started: started.filter((attempt) => !attempt.running),
      ended: [],
    });

    const over = slots.flatMap((slot) => this.#judge(slot, reports.get(idOf(slot))) ?? []);
    // Should a slot that is given up come back to life, it must not run beside its retry.
    const toCancel = over.filter((slot) => slot.mustCancel);
    await accountFor(
      desk,
      over.filter((slot) => !slot.mustCancel),
    ).finally(async () => {
      if (toCancel.length === 0) return;
      await this.#scheduler.cancel(bySubmission(toCancel));
      await accountFor(desk, toCancel);
    });
  }

  #judge(
    slot: LiveSlot,
    report: SlotReport | undefined,
  ): (Judged & { readonly mustCancel: boolean }) | undefined {
    if (report && report.state !== 'ended') return undefined;
    const { since = Date.now(), misses = 0 } = this.#silences.get(idOf(slot)) ?? {};
    const hasWaited = Date.now() - since >= this.#fileDelayMs;
    if (report)
      return {
        ...slot,
        verdict: { ...report, otherwise: hasWaited ? DIED : undefined },
        mustCancel: report.lingers === true,
      };
    const isLost = hasWaited && misses >= QUERIES_UNTIL_LOST;
    return { ...slot, verdict: { otherwise: isLost ? VANISHED : undefined }, mustCancel: isLost };
  }
}

/** One request's trouble does not hold up the others. */
async function eachOf(desks: readonly Desk[], step: (desk: Desk) => Promise<void>): Promise<void> {
  await pMap(desks, step, { concurrency: 1, stopOnError: false });
}

function commonestReason(slots: readonly LiveSlot[], reports: Reports): string | undefined {
  const byReason = groupBy(slots, (slot) => reports.get(idOf(slot))?.reason);
  byReason.delete(undefined);
  const [reason, waiting = []] = [...byReason].toSorted(([, a], [, b]) => b.length - a.length)[0] ?? [];
  return (
    reason && `The scheduler says of ${waiting.flatMap(({ attempts }) => attempts).length} queued: ${reason}`
  );
}

async function note({ ledger, request }: Desk, text: string | undefined, seenAt?: number): Promise<void> {
  if (text === request.queueNote && seenAt === undefined) return;
  await withRequest(ledger.db, request.name, async (locked) => {
    if (locked.request.endedAt === undefined)
      await updateRequest(locked, { QueueNote: text ?? null, SchedulerSeenAt: seenAt });
  });
}

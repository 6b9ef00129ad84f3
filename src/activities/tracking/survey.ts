/** Asks the scheduler about all its jobs at once, to find those that ended without a word. */
import pMap from 'p-map';
import type { AttemptEnd, Failure } from '../../model/states.js';
import { endWithoutResult, readResult } from '../../sandbox/results.js';
import type { Scheduler, SlotReport } from '../../schedulers/scheduler.js';
import { liveAttempts, recordNews, type LiveAttempt } from '../../store/attempts.js';
import type { Desk } from '../services.js';
import { slotsOf } from '../submission.js';
import { FILE_CONCURRENCY } from './inbox.js';

/** An attempt is lost once this many good queries in a row have not shown it. */
const QUERIES_UNTIL_LOST = 3;

const VANISHED: Failure = {
  cause: 'lost',
  detail: 'the scheduler no longer knows the job, and it left no result',
};
const DIED: Failure = { cause: 'lost', detail: 'the job was stopped from outside before it wrote a result' };

const slotId = (key: string, slot: number): string => `${key}/${slot}`;
const slotIdOf = (attempt: LiveAttempt): string => slotId(attempt.submissionKey, attempt.slot);

export class Survey {
  readonly #scheduler: Scheduler;
  #misses = new Map<string, number>();

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler;
  }

  /** Throws, and changes nothing, if the scheduler cannot be asked. */
  async run(desks: readonly Desk[]): Promise<void> {
    const watched = await pMap(desks, async (desk) => {
      const attempts = await liveAttempts(desk.ledger.db, desk.request.name);
      return { desk, attempts, slots: await slotsOf(desk, attempts) };
    });
    const submissions = watched.flatMap(({ slots }) => slots);
    if (submissions.length === 0) return;

    const answer = await this.#scheduler.query(submissions);
    const reports = new Map(answer.map((report) => [slotId(report.key, report.slot), report]));
    const missing = watched
      .flatMap(({ attempts }) => attempts.map(slotIdOf))
      .filter((id) => !reports.has(id));
    this.#misses = new Map(missing.map((id) => [id, (this.#misses.get(id) ?? 0) + 1]));
    for (const { desk, attempts } of watched) await this.#account(desk, attempts, reports);
  }

  async #account(
    desk: Desk,
    attempts: readonly LiveAttempt[],
    reports: ReadonlyMap<string, SlotReport>,
  ): Promise<void> {
    const stateOf = (attempt: LiveAttempt): SlotReport['state'] | undefined =>
      reports.get(slotIdOf(attempt))?.state;
    const lost = attempts.filter(
      (attempt) => (this.#misses.get(slotIdOf(attempt)) ?? 0) >= QUERIES_UNTIL_LOST,
    );
    // Should a lost job turn up after all, it must not run beside its retry.
    if (lost.length > 0) await this.#scheduler.cancel(await slotsOf(desk, lost));

    const over = [...lost, ...attempts.filter((attempt) => stateOf(attempt) === 'ended')];
    const ended = await conclude(desk, over, (attempt) => {
      const report = reports.get(slotIdOf(attempt));
      return report ? (report.failure ?? DIED) : VANISHED;
    });
    const started = attempts.filter((attempt) => !attempt.running && stateOf(attempt) === 'running');
    await recordNews(desk.ledger.db, desk.request.name, { started, ended });
  }
}

/** How attempts ended that no longer run: as their own result says, or else with the given failure. */
export function conclude(
  { layout, scheduler }: Desk,
  attempts: readonly LiveAttempt[],
  failureOf: (attempt: LiveAttempt) => Failure,
): Promise<AttemptEnd[]> {
  const endOf = async (attempt: LiveAttempt): Promise<AttemptEnd> => ({
    ...((await readResult(layout, attempt)) ?? (await endWithoutResult(layout, attempt, failureOf(attempt)))),
    site: scheduler.site,
  });
  return pMap(attempts, endOf, { concurrency: FILE_CONCURRENCY });
}

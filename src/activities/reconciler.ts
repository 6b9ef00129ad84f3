/**
 * The ledger wins. Temporal may lack a workflow, because someone terminated it or `submit` died halfway, and
 * after a restore it may have forgotten a signal. Whatever the ledger awaits in vain is asked for again.
 */
import { awaitedSteps, remind } from '../store/awaited.js';
import { openRequests, unpublishedRequests, withRequest, type Request } from '../store/requests.js';
import type { Services } from './services.js';
import { startCompanions, startRequest, startTracker } from './starts.js';

export const RECONCILE_INTERVAL_MS = 5000;

/** Each reminder is history, so a step that takes days gets few. */
const PATIENCE_GROWTH = 3;
const LONGEST_PATIENCE_MS = 60 * 60_000;

interface Patience {
  readonly untilMs: number;
  readonly lengthMs: number;
}

export class Reconciler {
  readonly #services: Services;
  #patience = new Map<string, Map<string, Patience>>();

  constructor(services: Services) {
    this.#services = services;
  }

  async pass(): Promise<void> {
    const {
      ledger: { db, storeId },
      temporal,
    } = this.#services;
    const requests = await openRequests(db);
    for (const scheduler of new Set(requests.map(({ spec }) => spec.scheduler)))
      await startTracker(temporal, storeId, scheduler);
    const patience = new Map<string, Map<string, Patience>>();
    for (const request of requests) {
      await startRequest(temporal, storeId, request.spec);
      await startCompanions(temporal, storeId, request);
      patience.set(request.key, await this.#remindOverdue(request));
    }
    this.#patience = patience;
    // Registration goes on after a kill.
    for (const request of await unpublishedRequests(db)) await startCompanions(temporal, storeId, request);
  }

  async #remindOverdue(request: Request): Promise<Map<string, Patience>> {
    const { db } = this.#services.ledger;
    const before = this.#patience.get(request.key);
    const now = Date.now();
    const after = new Map<string, Patience>();
    const overdue = (await awaitedSteps(db, request)).filter(({ step }) => {
      const patience = before?.get(step) ?? {
        untilMs: now + RECONCILE_INTERVAL_MS,
        lengthMs: RECONCILE_INTERVAL_MS,
      };
      const lengthMs = Math.min(patience.lengthMs * PATIENCE_GROWTH, LONGEST_PATIENCE_MS);
      const isOverdue = now >= patience.untilMs;
      after.set(step, isOverdue ? { untilMs: now + lengthMs, lengthMs } : patience);
      return isOverdue;
    });
    if (overdue.length > 0) await withRequest(db, request.name, (locked) => remind(locked, overdue));
    return after;
  }
}

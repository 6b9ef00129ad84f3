/** Shows the ledger's submissions to a scheduler. */
import { join } from 'node:path';
import { groupBy } from '../model/collections.js';
import { specOfSlot } from '../model/manifest.js';
import type { Site, SiteMap, SiteRoute } from '../model/site-map.js';
import type { RequestSpec } from '../model/spec.js';
import type { Prepared, Scheduler, Slots, Submission } from '../schedulers/scheduler.js';
import type { LiveAttempt } from '../store/attempts.js';
import { findSubmissions, type StoredSubmission, type SubmissionFilter } from '../store/submissions.js';
import type { Desk } from './services.js';

/** What a submission was planned with. What is left out is as the request began. */
type Terms = Pick<StoredSubmission, 'key' | 'bulk' | 'indices' | 'jobsPerSlot' | 'sites'> &
  Partial<Pick<StoredSubmission, 'generation' | 'resources' | 'sandboxVersion'>>;

export function specOf({ spec }: Pick<Desk['request'], 'spec'>, terms: Terms): RequestSpec {
  const { resources = spec.resources, sandboxVersion = spec.sandboxVersion } = terms;
  return { ...spec, resources, sandboxVersion };
}

export function describeSubmission(
  desk: { readonly request: Pick<Desk['request'], 'spec'>; readonly layout: Desk['layout'] },
  terms: Terms,
): Submission {
  const { key, bulk, indices, jobsPerSlot, sites, generation = 0 } = terms;
  const layout = desk.layout.ofGeneration(generation);
  const directory = layout.submission(bulk, key);
  const spec = specOfSlot(specOf(desk.request, terms), jobsPerSlot);
  return {
    key,
    bulk,
    indices,
    spec,
    sites,
    directory,
    script: join(directory, 'run.sh'),
    tarball: layout.tarball(bulk, spec.sandboxVersion),
  };
}

export async function recordedSubmissions(desk: Desk, filter: SubmissionFilter = {}): Promise<Prepared[]> {
  const stored = await findSubmissions(desk.ledger.db, desk.request.name, {
    ...filter,
    states: ['recorded', 'started'],
  });
  return stored.map((submission) => ({
    ...describeSubmission(desk, submission),
    handle: submission.handle ?? '',
  }));
}

/** A slot, and its attempts that have not ended, in the order in which it runs them. */
export interface LiveSlot {
  readonly submission: Prepared;
  readonly slot: number;
  readonly attempts: readonly LiveAttempt[];
}

export async function liveSlots(desk: Desk, attempts: readonly LiveAttempt[]): Promise<LiveSlot[]> {
  if (attempts.length === 0) return [];
  const byKey = groupBy(attempts, (attempt) => attempt.submissionKey);
  return (await recordedSubmissions(desk)).flatMap((submission) => {
    const bySlot = groupBy(byKey.get(submission.key) ?? [], (attempt) => attempt.slot);
    return [...bySlot].map(([slot, members]) => ({ submission, slot, attempts: members }));
  });
}

export function bySubmission(slots: readonly LiveSlot[]): Slots[] {
  const groups = groupBy(slots, ({ submission }) => submission);
  return [...groups].map(([submission, members]) => ({
    ...submission,
    slots: members.map(({ slot }) => slot),
  }));
}

/** A site that has left the map keeps its name, and a scheduler that needs more than that then refuses. */
export function routesFor(scheduler: Scheduler, map: SiteMap, sites: readonly Site[]): SiteRoute[] {
  const routes = sites
    .slice(0, scheduler.choosesSite ? undefined : 1)
    .map((name) => map.routes.get(name) ?? { name, hosts: [] });
  for (const route of routes) {
    const problem = scheduler.cannotReach?.(route);
    if (problem) throw new Error(`${route.name} cannot be reached: ${problem}`);
  }
  return routes;
}

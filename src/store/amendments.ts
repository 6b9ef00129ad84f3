/** Changes to a request after its submission. */
import type { RequestSpec, ResourceChanges } from '../model/spec.js';
import { UNFINISHED_PHASES } from '../model/states.js';
import { ownResources, resourcesColumn } from './jobs.js';
import { notifyRequest } from './outbox.js';
import { getRequest, updateRequest, type Locked } from './requests.js';
import { reopened } from './resubmissions.js';

export async function amendSpec(locked: Locked, changes: Partial<RequestSpec>): Promise<void> {
  const { spec } = await getRequest(locked.trx, locked.request.name);
  await updateRequest(locked, { Spec: JSON.stringify({ ...spec, ...changes }) });
  await notifyRequest(locked);
}

/** For all later submissions, also of jobs that had been given their own. */
export async function amendResources(locked: Locked, changes: ResourceChanges): Promise<void> {
  const { trx, request } = locked;
  await amendSpec(locked, { resources: { ...request.spec.resources, ...changes } });
  const special = await trx
    .selectFrom('js_JobSpec')
    .select('Resources')
    .distinct()
    .where('Request', '=', request.name)
    .where('State', 'in', UNFINISHED_PHASES)
    .where('Resources', 'is not', null)
    .execute();
  for (const job of special) {
    const kept = Object.entries(ownResources(job)).filter(([key]) => !(key in changes));
    await trx
      .updateTable('js_JobSpec')
      .set('Resources', resourcesColumn(Object.fromEntries(kept)))
      .where('Request', '=', request.name)
      .where('State', 'in', UNFINISHED_PHASES)
      .where('Resources', '=', job.Resources)
      .execute();
  }
}

/** For a request without an input. If it has a work queue, the new jobs may run where the old ones may. */
export async function addJobs(locked: Locked, grown: Pick<RequestSpec, 'jobs' | 'events'>): Promise<void> {
  const { trx, request } = locked;
  const added = grown.jobs - request.jobCount;
  const last = await trx
    .selectFrom('bf_Element')
    .selectAll()
    .where('Request', '=', request.name)
    .orderBy('Element', 'desc')
    .limit(1)
    .executeTakeFirst();
  if (last) {
    await trx
      .updateTable('bf_Element')
      .set({ JobCount: last.JobCount + added, Unreleased: last.Unreleased + added })
      .where('Request', '=', request.name)
      .where('Element', '=', last.Element)
      .execute();
  }
  await updateRequest(locked, { ...reopened(request, false), JobCount: grown.jobs });
  await amendSpec(locked, grown);
}

/** Acts on some of a request's jobs. */
import { startReopenedBulks, startRequest, startCompanions } from '../activities/starts.js';
import { withTemporal } from '../embedded/connection.js';
import { up, type Surroundings } from '../embedded/services.js';
import type { ResourceInput } from '../formats/spec-schema.js';
import { groupBy } from '../model/collections.js';
import { UnavailableError } from '../model/errors.js';
import { getRequest, updateRequest, withRequest, type Request } from '../store/requests.js';
import { resubmitJobs } from '../store/resubmissions.js';
import { pause } from '../system/loop.js';
import { selectJobs, type JobFilter } from './selection.js';
import { checkedResources } from './steer.js';

const CLEANUP_LIMIT_MS = 120_000;

export async function resubmit(
  surroundings: Surroundings,
  request: Request,
  filter: JobFilter,
  changes: ResourceInput,
): Promise<number> {
  const { ledger, env } = surroundings;
  const { db, storeId } = ledger;
  const { name } = request;
  const resources = await checkedResources(env, request.spec, changes);
  const chosen: { job: number; bulk: number }[] = [];
  for await (const { job, bulk, state } of selectJobs(ledger, request, filter)) {
    if (bulk !== null && (state === 'failed' || state === 'killed')) chosen.push({ job, bulk });
  }
  if (chosen.length === 0) return 0;

  const { endpoint } = await up(surroundings);
  await withRequest(db, name, (locked) =>
    updateRequest(locked, { Spec: JSON.stringify({ ...locked.request.spec, resources }) }),
  );
  let total = 0;
  for (const [bulk, members] of groupBy(chosen, (member) => member.bulk)) {
    const attempt = (): Promise<number | undefined> =>
      resubmitJobs(
        db,
        { request: name, bulk },
        members.map(({ job }) => job),
      );
    let count = await attempt();
    for (const deadline = Date.now() + CLEANUP_LIMIT_MS; count === undefined; count = await attempt()) {
      if (Date.now() > deadline)
        throw new UnavailableError(
          `Resubmitted ${total} jobs. Bulk ${bulk} is still being cleaned up: repeat the command later.`,
        );
      await pause(200);
    }
    total += count;
  }
  // The worker starts whatever this does not get to.
  await withTemporal(endpoint, async (temporal) => {
    await startRequest(temporal, storeId, request.spec);
    await startCompanions(temporal, storeId, await getRequest(db, name));
    await startReopenedBulks(temporal, ledger, name);
  }).catch(() => undefined);
  return total;
}

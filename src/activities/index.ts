import { bulkActivities, type BulkActivities } from './bulk.js';
import { jobActivities, type JobActivities } from './job.js';
import { requestActivities, type RequestActivities } from './request.js';
import type { Services } from './services.js';
import { trackerActivities, type TrackerActivities } from './tracking/tracker.js';

export type Activities = RequestActivities & BulkActivities & JobActivities & TrackerActivities;

export function createActivities(services: Services): Activities {
  return {
    ...requestActivities(services),
    ...bulkActivities(services),
    ...jobActivities(services),
    ...trackerActivities(services),
  };
}

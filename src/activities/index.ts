import { ARGUMENTS, withCheckedArguments } from './arguments.js';
import { bulkActivities, type BulkActivities } from './bulk.js';
import { jobActivities, type JobActivities } from './job.js';
import { registrationActivities, type RegistrationActivities } from './registration.js';
import { requestActivities, type RequestActivities } from './request.js';
import type { Services } from './services.js';
import { trackerActivities, type TrackerActivities } from './tracking/tracker.js';
import { workQueueActivities, type WorkQueueActivities } from './work-queue.js';

export type Activities = RequestActivities &
  BulkActivities &
  JobActivities &
  TrackerActivities &
  WorkQueueActivities &
  RegistrationActivities;

export function createActivities(services: Services): Activities {
  const activities: Activities = {
    ...requestActivities(services),
    ...bulkActivities(services),
    ...jobActivities(services),
    ...registrationActivities(services),
    ...trackerActivities(services),
    ...workQueueActivities(services),
  };
  return withCheckedArguments(activities, ARGUMENTS);
}

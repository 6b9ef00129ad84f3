import type { JobId } from '../model/messages.js';
import type { Decision } from '../model/retry.js';
import type { JobPhase } from '../model/states.js';
import { recordDecision } from '../store/decisions.js';
import { killJobs } from '../store/kills.js';
import { withRequest } from '../store/requests.js';
import type { Services } from './services.js';

export interface JobActivities {
  recordDecision(job: JobId, attempt: number, decision: Decision): Promise<JobPhase>;
  killJob(job: JobId): Promise<void>;
}

export function jobActivities({ ledger: { db } }: Services): JobActivities {
  return {
    recordDecision: (id, attempt, decision) => recordDecision(db, id, attempt, decision),
    killJob: ({ request, job }) => withRequest(db, request, (locked) => killJobs(locked, { jobs: [job] })),
  };
}

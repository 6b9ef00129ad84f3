/**
 * What workflows are called, given and told. Inputs and signals carry ids and numbers only: histories stay
 * small, and reaching Temporal's port is not enough to make a worker run a command.
 */
import { isFinal, type Cause, type FinalState } from './states.js';

export interface BulkId {
  readonly request: string;
  readonly bulk: number;
}

export interface JobId {
  readonly request: string;
  readonly job: number;
}

export const workflowIds = {
  request: (request: string): string => request,
  bulk: ({ request, bulk }: BulkId): string => `${request}/bulk-${bulk}`,
  job: ({ request, job }: JobId): string => `${request}/job-${job}`,
  workQueue: (request: string): string => `${request}/work-queue`,
  registration: (request: string): string => `${request}/registration`,
  tracker: (storeId: string, scheduler: string): string => `tracker/${scheduler}/${storeId}`,
};

export function taskQueueOf(storeId: string): string {
  return `bulkflow-${storeId}`;
}

export const searchAttributes = {
  request: { name: 'BulkflowRequest', type: 'KEYWORD' },
  bulk: { name: 'BulkflowBulk', type: 'INT' },
  job: { name: 'BulkflowJob', type: 'INT' },
} as const;

/** What a job's workflow hears when an attempt has ended. */
export interface Outcome {
  readonly attempt: number;
  readonly state: FinalState;
  /** The job's failures so far, this one included. */
  readonly failures: number;
  readonly cause?: Cause;
  readonly exitCode?: number;
}

export function isOutcome({ attempt, failures, state }: Outcome): boolean {
  return Number.isInteger(attempt) && Number.isInteger(failures) && isFinal(state);
}

export interface BulkProgress {
  readonly size: number;
  readonly done: number;
  readonly resubmitted: number;
}

/** Each signal's arguments. */
export interface Signals {
  // To a request. Anyone can send the first two, so the size may be anything.
  setBulkSize: [size: unknown];
  resourcesAvailable: [];
  requestChanged: [];
  // To a bulk.
  jobsFailed: [];
  turnCame: [];
  bulkSettled: [];
  bulkProgress: [BulkProgress];
  // To a job.
  attemptEnded: [Outcome];
  // To a tracker.
  requestOpened: [];
}

const PROGRESS_BACKOFF = 1.05;
/** Counting a bulk as this old from its start puts its first signals 3 s apart. */
const HEAD_START_MS = 60_000;

/**
 * When a bulk next hears of its progress. The moments thin out as it ages, so that it gets some 200 such
 * signals in a month, and what it shows is never staler than 3 s and a twentieth of its age.
 */
export function nextProgressAt(createdAt: number, now: number): number {
  const growth = 1 + Math.max(now - createdAt, 1) / HEAD_START_MS;
  const step = Math.ceil(Math.log(growth) / Math.log(PROGRESS_BACKOFF));
  return createdAt + Math.ceil(HEAD_START_MS * (PROGRESS_BACKOFF ** step - 1));
}

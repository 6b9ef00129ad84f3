import type { RequestSpec } from '../model/spec.js';
import type { Failure } from '../model/states.js';

/** One call to a scheduler. Each slot runs `sh SCRIPT SLOT`, with slots counted from 0. */
export interface Submission {
  /** Unique among all stores, and safe in any name or command. */
  readonly key: string;
  readonly spec: RequestSpec;
  readonly bulk: number;
  readonly slotCount: number;
  readonly script: string;
}

export interface Prepared extends Submission {
  /** What `prepare` gave: the scheduler's own name for the submission. Nothing else reads it. */
  readonly handle: string;
}

/** A submission, and those of its slots that are meant. */
export interface Slots extends Prepared {
  readonly slots: readonly number[];
}

export interface SlotReport {
  readonly key: string;
  readonly slot: number;
  readonly state: 'queued' | 'running' | 'ended';
  readonly site?: string;
  /** Why an ended slot was stopped, if the scheduler knows. A job's own result comes first. */
  readonly failure?: Failure;
}

export interface Scheduler {
  readonly name: string;
  /** Whether one submission can have several slots. False unless declared. */
  readonly supportsBulk?: boolean;
  /** The site of every attempt, for a scheduler that has only one. */
  readonly site?: string;
  readonly queryIntervalMs: number;

  /** Hands the submission over in such a way that it does not run. Gives its handle. */
  prepare(submission: Submission): Promise<string>;
  /** Lets a prepared submission run. Safe to repeat, even after it has ended or was cancelled. */
  start(submission: Prepared): Promise<void>;
  /** Asks about many submissions at once. Leaves out slots it does not know; throws if it could not ask. */
  query(submissions: readonly Slots[]): Promise<SlotReport[]>;
  /** Stops the slots, started or not. Safe to repeat. */
  cancel(submissions: readonly Slots[]): Promise<void>;
  /** Removes all that is held under the submission's key, except the preparation `keep`. Safe to repeat. */
  discard(submission: Submission, keep?: string): Promise<void>;
}

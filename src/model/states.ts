import type { PublishedFile } from './output-blocks.js';

export type FinalState = 'succeeded' | 'failed' | 'killed';

export type RequestState = 'running' | 'paused' | FinalState;

/** A job's state as users see it. */
export const JOB_STATES = ['waiting', 'queued', 'running', 'succeeded', 'failed', 'killed'] as const;
export type JobState = (typeof JOB_STATES)[number];

/**
 * A job's state in the ledger, which tells three kinds of waiting apart:
 * - `due`: its next attempt goes out once its time has come
 * - `submitting`: it is in a manifest that the scheduler has not taken yet
 * - `undecided`: an attempt failed, and its workflow has not said what follows
 */
export type JobPhase = 'due' | 'submitting' | 'queued' | 'running' | 'undecided' | FinalState;

export const UNFINISHED_PHASES = ['due', 'submitting', 'queued', 'running', 'undecided'] as const;

/** The phases in which the scheduler holds an attempt. */
export const LIVE_PHASES = ['queued', 'running'] as const;

export function isFinal(state: JobPhase | JobState | RequestState): state is FinalState {
  return state === 'succeeded' || state === 'failed' || state === 'killed';
}

export function stateOf(phase: JobPhase): JobState {
  return phase === 'due' || phase === 'submitting' || phase === 'undecided' ? 'waiting' : phase;
}

export type JobCounts = Readonly<Record<'total' | JobState, number>>;

/** Why an attempt did not succeed. */
export const CAUSES = [
  'exit-code',
  'missing-output',
  'report',
  'stage-out',
  'storage',
  'unpack',
  'setup',
  'config',
  'timeout',
  'memory',
  'preempted',
  'node-failure',
  'disk',
  'cancelled',
  'held',
  'aborted',
  'lost',
  'killed',
] as const;
export type Cause = (typeof CAUSES)[number];

export interface Failure {
  readonly cause: Cause;
  /** The same in a sentence. */
  readonly detail: string;
}

export const KILLED: Failure = { cause: 'killed', detail: 'killed on request' };

export interface OutputFile extends Partial<Omit<PublishedFile, 'name'>> {
  /** Relative to the job's working folder. */
  readonly path: string;
  readonly size: number;
  /** Where it lies, unless that is the attempt's `outputs` folder. */
  readonly address?: string;
  readonly lfn?: string;
  readonly storage?: string;
  readonly dataset?: string;
}

export interface AttemptId {
  readonly job: number;
  readonly attempt: number;
  /** Given where it is known. An attempt that never started goes out again under its old number. */
  readonly submissionKey?: string;
}

/** How an attempt ended. Without a `failure` it succeeded. */
export interface AttemptEnd extends AttemptId {
  readonly failure?: Failure;
  readonly exitCode?: number;
  readonly site?: string;
  readonly host?: string;
  readonly startedAt?: number;
  readonly endedAt: number;
  readonly outputs: readonly OutputFile[];
  /** Input files that its report says it did not read. */
  readonly skipped?: readonly string[];
}

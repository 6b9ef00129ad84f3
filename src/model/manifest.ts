import type { AttemptId } from './states.js';

export interface Member extends AttemptId {
  /** The job's place in its bulk, which is the parameter the shared tarball is run with. */
  readonly index: number;
}

/** For each slot of a submission, the attempts it runs. */
export type Manifest = readonly (readonly Member[])[];

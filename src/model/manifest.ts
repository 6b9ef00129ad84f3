import type { RequestSpec } from './spec.js';
import type { AttemptId } from './states.js';

export interface Member extends AttemptId {
  /** The job's place in its bulk, which is the parameter the shared tarball is run with. */
  readonly index: number;
}

/** For each slot of a submission, the attempts it runs. */
export type Manifest = readonly (readonly Member[])[];

/** The spec as a scheduler sees it: a slot needs the time of all the jobs packed into it. */
export function specOfSlot(spec: RequestSpec, jobsInSlot: number): RequestSpec {
  const { timeMs } = spec.resources;
  return { ...spec, resources: { ...spec.resources, timeMs: timeMs && timeMs * jobsInSlot } };
}

export function slotId(key: string, slot: number): string {
  return `${key}/${slot}`;
}

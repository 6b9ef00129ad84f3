import { MAX_JOBS, MAX_RUN } from './limits.js';
import { seedOf } from './seeds.js';
import type { EventSplit, RequestSpec } from './spec.js';
import type { JobInput } from './splitting.js';
import { isPlaceholderName, parametersOf } from './table.js';

/** What sets a job apart from the others of its request, on every attempt. */
export interface JobIdentity {
  readonly job: number;
  readonly jobName: string;
  readonly run: number;
  readonly seed: number;
  /** Counts from 1. This and the next two are present when the request is split by events. */
  readonly firstEvent?: number;
  readonly skipEvents?: number;
  readonly events?: number;
}

type Numbering = Pick<RequestSpec, 'name' | 'firstRun'>;

function runOf(spec: Numbering, job: number): number {
  return spec.firstRun + job;
}

/** Whether so many jobs can each have a run number and seeds of their own. */
export function canNumber(spec: Numbering, jobs: number): boolean {
  return jobs <= MAX_JOBS && runOf(spec, jobs - 1) <= MAX_RUN;
}

/** ProdAgent's JobName, which is also the job's `JobSpecID` in the ledger. */
export function jobNameOf(spec: Numbering, job: number): string {
  return `${spec.name}-${runOf(spec, job)}`;
}

export function identityOf(spec: Numbering & Pick<RequestSpec, 'events'>, job: number): JobIdentity {
  const run = runOf(spec, job);
  const identity = { job, jobName: jobNameOf(spec, job), run, seed: seedOf(spec.name, run) };
  if (!spec.events) return identity;
  const { skipEvents, events } = eventsOf(spec.events, job);
  return { ...identity, firstEvent: skipEvents + 1, skipEvents, events };
}

function eventsOf(
  { total, perJob, earlierTotals = [] }: EventSplit,
  job: number,
): Pick<JobInput, 'skipEvents' | 'events'> {
  let [firstJob, before] = [0, 0];
  let end = total;
  for (const earlier of earlierTotals) {
    const nextJob = firstJob + Math.ceil((earlier - before) / perJob);
    if (job < nextJob) {
      end = earlier;
      break;
    }
    [firstJob, before] = [nextJob, earlier];
  }
  const skipEvents = before + (job - firstJob) * perJob;
  return { skipEvents, events: Math.min(perJob, end - skipEvents) };
}

const NO_INPUT: JobInput = { files: [], parents: [], skipEvents: 0, events: -1 };

/** The placeholders that stand for several names. As a whole word of the command, each name is an argument. */
export function inputLists(spec: RequestSpec, input: JobInput = NO_INPUT): Map<string, readonly string[]> {
  if (!spec.input) return new Map();
  return new Map([
    ['inputs', input.files],
    ...(spec.input.parents ? [['parents', input.parents] as const] : []),
  ]);
}

/** The value of every placeholder that this request offers, for one attempt. */
export function placeholderValues(
  spec: RequestSpec,
  job: number,
  attempt: number,
  input: JobInput = NO_INPUT,
  row?: readonly string[],
): Map<string, string> {
  const values = {
    ...identityOf(spec, job),
    attempt,
    ...Object.fromEntries(
      Object.entries(parametersOf(spec.columns ?? [], row)).filter(([column]) => isPlaceholderName(column)),
    ),
    ...(spec.config && { config: spec.config.path }),
    ...(spec.input && { skipEvents: input.skipEvents, events: input.events }),
    ...Object.fromEntries([...inputLists(spec, input)].map(([name, files]) => [name, files.join(' ')])),
  };
  return new Map(Object.entries(values).map(([name, value]) => [name, String(value)]));
}

export function placeholderNames(spec: RequestSpec): string[] {
  return [...placeholderValues(spec, 0, 1).keys()];
}

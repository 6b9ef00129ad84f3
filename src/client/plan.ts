/** Checks a request and says what it would do. */
import { describeSubmission } from '../activities/slots.js';
import { readDraft, type Draft } from '../formats/draft.js';
import type { SpecInput } from '../formats/spec-schema.js';
import { didYouMean } from '../formats/suggest.js';
import { range } from '../model/collections.js';
import { messageOf } from '../model/errors.js';
import { identityOf, placeholderValues, type JobIdentity } from '../model/identity.js';
import { RequestLayout } from '../model/layout.js';
import { fillTemplate } from '../model/placeholders.js';
import { bulkSizeProblem } from '../model/release.js';
import type { RequestSpec } from '../model/spec.js';
import { inspect, type Inspected } from '../sandbox/inspect.js';
import { sandboxSizeProblem } from '../sandbox/snapshot.js';
import { BUILT_IN_SCHEDULERS, openSchedulers } from '../schedulers/registry.js';
import type { Scheduler, Submission } from '../schedulers/scheduler.js';
import { homeOf, type Environment } from '../system/environment.js';

export interface SubmitOptions {
  /** Keys that win over the spec's, as flags do. */
  readonly flags?: SpecInput;
  /** What the paths of a spec object are relative to. The default is the working directory. */
  readonly directory?: string;
}

export interface PlannedJob extends JobIdentity {
  readonly command: readonly string[];
  readonly outputs: readonly string[];
}

export interface Plan {
  readonly spec: RequestSpec;
  readonly bulks: number;
  readonly sandbox: readonly { readonly name: string; readonly size: number }[];
  readonly first: PlannedJob;
  readonly last: PlannedJob;
  /** The JDL, submit file or batch script of the first bulk. */
  readonly submission?: string;
}

/** A draft, and the scheduler that it suits. */
export interface Vetted extends Draft {
  readonly scheduler: Scheduler;
}

export async function draftRequest(
  env: Environment,
  given: string | SpecInput,
  options: SubmitOptions,
): Promise<Vetted> {
  const draft = await readDraft(given, {
    env,
    flags: options.flags,
    directory: options.directory ?? process.cwd(),
  });
  const { spec, refuse } = draft;
  if (spec.schedulerModule === undefined && !BUILT_IN_SCHEDULERS.includes(spec.scheduler)) {
    const hint = didYouMean(spec.scheduler, BUILT_IN_SCHEDULERS);
    refuse(
      'scheduler',
      `must be ${BUILT_IN_SCHEDULERS.join(', ')} or a module's path, not "${spec.scheduler}".${hint}`,
    );
  }
  const scheduler = await openSchedulers(env)
    .load(spec)
    .catch((error: unknown) => refuse('scheduler', messageOf(error)));
  const sizeProblem = bulkSizeProblem(spec.bulkSize, scheduler);
  if (sizeProblem) refuse('bulkSize', `${sizeProblem}.`);
  if (spec.pack > spec.bulkSize)
    refuse('pack', `only jobs of one bulk share a slot, so bulkSize must be at least ${spec.pack}.`);
  const problem = scheduler.specProblem?.(spec);
  if (problem) refuse(...problem);
  return { ...draft, scheduler };
}

export async function inspectFiles(draft: Vetted, home: string): Promise<Inspected> {
  const inspected = await inspect(draft, home);
  const problem = await sandboxSizeProblem(inspected, draft.scheduler.maxSandboxBytes ?? Infinity);
  return problem ? draft.refuse('sandbox', problem) : inspected;
}

export async function planRequest(
  env: Environment,
  given: string | SpecInput,
  options: SubmitOptions,
): Promise<Plan> {
  const draft = await draftRequest(env, given, options);
  const { spec, entries } = await inspectFiles(draft, homeOf(env));
  return {
    spec,
    bulks: Math.ceil(spec.jobs / spec.bulkSize),
    sandbox: entries.filter((entry) => !entry.isFolder).map(({ name, size }) => ({ name, size })),
    first: planJob(spec, 0),
    last: planJob(spec, spec.jobs - 1),
    submission: draft.scheduler.render?.(firstSubmission(spec, homeOf(env))),
  };
}

function firstSubmission(spec: RequestSpec, home: string): Submission {
  const size = Math.min(spec.bulkSize, spec.jobs);
  return describeSubmission(
    { request: { spec }, layout: new RequestLayout(home, { name: spec.name, key: 'KEY' }) },
    {
      key: 'bf-KEY',
      bulk: 0,
      jobsPerSlot: Math.min(spec.pack, size),
      indices: range(size).filter((index) => index % spec.pack === 0),
    },
  );
}

function planJob(spec: RequestSpec, job: number): PlannedJob {
  const values = placeholderValues(spec, job, 1);
  const fill = (template: string): string => fillTemplate(template, values);
  return { ...identityOf(spec, job), command: spec.command.map(fill), outputs: spec.outputs.map(fill) };
}

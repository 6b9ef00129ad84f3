/** Checks a request and says what it would do. */
import { readDraft, type Draft } from '../formats/draft.js';
import type { SpecInput } from '../formats/spec-schema.js';
import { didYouMean } from '../formats/suggest.js';
import { identityOf, placeholderValues, type JobIdentity } from '../model/identity.js';
import { fillTemplate } from '../model/placeholders.js';
import { bulkSizeProblem } from '../model/release.js';
import type { RequestSpec } from '../model/spec.js';
import { inspect } from '../sandbox/inspect.js';
import { builtInSchedulers } from '../schedulers/registry.js';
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
}

export async function draftRequest(
  env: Environment,
  given: string | SpecInput,
  options: SubmitOptions,
): Promise<Draft> {
  const draft = await readDraft(given, {
    env,
    flags: options.flags,
    directory: options.directory ?? process.cwd(),
  });
  const { spec, refuse } = draft;
  const schedulers = builtInSchedulers(homeOf(env));
  const names = [...schedulers.keys()];
  const scheduler =
    schedulers.get(spec.scheduler) ??
    refuse(
      'scheduler',
      `must be ${names.join(' or ')}, not "${spec.scheduler}".${didYouMean(spec.scheduler, names)}`,
    );
  const problem = bulkSizeProblem(spec.bulkSize, scheduler);
  if (problem) refuse('bulkSize', `${problem}.`);
  return draft;
}

export async function planRequest(
  env: Environment,
  given: string | SpecInput,
  options: SubmitOptions,
): Promise<Plan> {
  const { spec, entries } = await inspect(await draftRequest(env, given, options), homeOf(env));
  return {
    spec,
    bulks: Math.ceil(spec.jobs / spec.bulkSize),
    sandbox: entries.filter((entry) => !entry.isFolder).map(({ name, size }) => ({ name, size })),
    first: planJob(spec, 0),
    last: planJob(spec, spec.jobs - 1),
  };
}

function planJob(spec: RequestSpec, job: number): PlannedJob {
  const values = placeholderValues(spec, job, 1);
  const fill = (template: string): string => fillTemplate(template, values);
  return { ...identityOf(spec, job), command: spec.command.map(fill), outputs: spec.outputs.map(fill) };
}

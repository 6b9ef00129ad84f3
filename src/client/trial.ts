/** Runs one job here, as a node would, and leaves no trace in the ledger or the request's folder. */
import { mkdir, mkdtemp, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Surroundings } from '../embedded/services.js';
import type { SpecInput } from '../formats/spec-schema.js';
import { Atlas } from '../locations/atlas.js';
import { loadListing } from '../locations/listing.js';
import { Planner, type Listing } from '../locations/planner.js';
import { InputError } from '../model/errors.js';
import { identityOf, type JobIdentity } from '../model/identity.js';
import { RequestLayout } from '../model/layout.js';
import type { RequestSpec } from '../model/spec.js';
import type { JobInput } from '../model/splitting.js';
import type { Cause } from '../model/states.js';
import { renderLauncher } from '../sandbox/launcher.js';
import { endWithoutResult, readResult } from '../sandbox/results.js';
import { writeSnapshot } from '../sandbox/snapshot.js';
import { buildTarball } from '../sandbox/tarball.js';
import { proxyPath } from '../schedulers/proxy.js';
import { openSchedulers } from '../schedulers/registry.js';
import { readInputs } from '../store/elements.js';
import type { Environment } from '../system/environment.js';
import { remove } from '../system/files.js';
import { runInForeground, type Watching } from './foreground.js';
import { requestNamed } from './lookup.js';
import { draftRequest, inspectRequest, type SubmitOptions } from './vet.js';

export type TryTarget = { readonly request: string } | { readonly spec: string | SpecInput };

export interface TryOptions extends SubmitOptions, Watching {}

export interface Trial extends JobIdentity {
  readonly succeeded: boolean;
  readonly cause: Cause | null;
  readonly detail: string | null;
  readonly exitCode: number | null;
  readonly outputs: readonly { readonly path: string; readonly size: number }[];
  /** The scratch folder, which is the caller's to remove. */
  readonly folder: string;
  /** Where in it the logs lie, and in `outputs` also what a failed job wrote. */
  readonly logs: string;
}

interface Subject {
  readonly spec: RequestSpec;
  readonly input?: JobInput;
  readonly provideSnapshot: (layout: RequestLayout) => Promise<void>;
}

export async function tryJob(
  here: Surroundings,
  target: TryTarget,
  job: number,
  options: TryOptions,
): Promise<Trial> {
  if (!Number.isSafeInteger(job) || job < 0) throw new InputError(`A job is a whole number, not ${job}.`);
  const subject =
    'request' in target
      ? await fromRequest(here, target.request, job, options)
      : await fromSpec(here, target.spec, job, options);
  if (!subject.spec.input && job >= subject.spec.jobs) throw noSuchJob(subject.spec, job, subject.spec.jobs);
  // The job reads the user's proxy where it lies, so no copy stays in the scratch folder.
  const env = subject.spec.proxy
    ? { X509_USER_PROXY: await proxyPath(openSchedulers(here.env).context) }
    : {};
  const spec = { ...subject.spec, stageOut: undefined, proxy: false };

  const folder = await mkdtemp(resolve(tmpdir(), 'bulkflow-try-'));
  const layout = new RequestLayout(folder, { name: spec.name, key: 'try' });
  const member = { job, attempt: 1, index: 0 };
  const script = join(layout.cache(0), 'run.sh');
  const identity = identityOf(spec, job);
  try {
    for (const path of [layout.inbox, layout.attempt(member)]) await mkdir(path, { recursive: true });
    await subject.provideSnapshot(layout);
    await buildTarball(
      layout,
      spec,
      { bulk: 0, jobs: [job] },
      subject.input && new Map([[job, subject.input]]),
    );
    const { container } = spec.resources;
    await writeFile(script, await renderLauncher({ spec, layout, bulk: 0, manifest: [[member]], container }));
    here.tell(
      `Trying ${identity.jobName} (job ${job}, run ${identity.run}, seed ${identity.seed}) in ${folder}`,
    );
    const logs = { stdout: layout.log(member, 'stdout'), stderr: layout.log(member, 'stderr') };
    await runInForeground([script, '0'], env, logs, options);
  } catch (error) {
    await remove(folder);
    throw error;
  }
  for (const path of [layout.snapshot, layout.caches, layout.inbox]) await remove(path);

  const { failure, exitCode, outputs } = options.signal?.aborted
    ? await endWithoutResult(layout, member, { cause: 'killed', detail: 'the job was interrupted' })
    : ((await readResult(layout, member)) ??
      (await endWithoutResult(layout, member, { cause: 'lost', detail: 'the job ended without a result' })));
  return {
    ...identity,
    succeeded: !failure,
    cause: failure?.cause ?? null,
    detail: failure?.detail ?? null,
    exitCode: exitCode ?? null,
    outputs: outputs.map((file) => ({ path: layout.addressOf(member, file), size: file.size })),
    folder,
    logs: layout.attempt(member),
  };
}

async function fromRequest(
  { ledger, env }: Surroundings,
  name: string,
  job: number,
  { flags = {} }: TryOptions,
): Promise<Subject> {
  if (Object.values(flags).some((value) => value !== undefined))
    throw new InputError(
      `A job of ${name} runs as it was submitted. To change it with flags, try its spec file.`,
    );
  const request = await requestNamed(ledger, name);
  const { spec } = request;
  const own = new RequestLayout(ledger.home, request);
  const recorded = (await readInputs(ledger.db, name, [job])).get(job);
  if (request.planned && spec.input && !recorded) throw noSuchJob(spec, job, request.jobCount);
  return {
    spec,
    input: spec.input && (recorded ?? (await splitUpTo(env, spec, await loadListing(own), job))),
    provideSnapshot: (layout) => symlink(own.snapshot, layout.snapshot),
  };
}

async function fromSpec(
  { env, tell }: Surroundings,
  given: string | SpecInput,
  job: number,
  options: TryOptions,
): Promise<Subject> {
  const draft = await draftRequest(env, given, options);
  for (const note of draft.notes) tell(note);
  const staysHere = { stageOut: undefined, publish: undefined, sitePolicy: () => undefined };
  const inspected = await inspectRequest(env, { ...draft, ...staysHere });
  const { spec, listing } = inspected;
  return {
    spec,
    input: spec.input && (await splitUpTo(env, spec, listing, job)),
    provideSnapshot: (layout) => writeSnapshot(layout, inspected),
  };
}

/** Splits the input as the work queue does, but asks nobody where it lies. */
async function splitUpTo(
  env: Environment,
  spec: RequestSpec,
  listing: Listing,
  job: number,
): Promise<JobInput> {
  let before = 0;
  for await (const elements of new Planner(new Atlas(env), { ...spec, sites: undefined }, listing).plan(0)) {
    for (const { inputs } of elements) {
      const input = inputs[job - before];
      if (input) return input;
      before += inputs.length;
    }
  }
  throw noSuchJob(spec, job, before);
}

function noSuchJob({ name }: RequestSpec, job: number, count: number): InputError {
  return new InputError(`${name} has no job ${job}. It has ${count}, counted from 0.`);
}

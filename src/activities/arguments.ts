/** Whoever reaches Temporal's port can schedule an activity, so none runs on anything but names and numbers. */
import { ApplicationFailure } from '@temporalio/common';
import { z } from 'zod';
import { MAX_BULK_SIZE, MAX_JOBS, MAX_NAME_LENGTH, NAME_PATTERN } from '../model/limits.js';
import { ENDINGS } from '../model/retry.js';
import { CAUSES } from '../model/states.js';

const count = z.int32().nonnegative();
const request = z.string().max(MAX_NAME_LENGTH).regex(NAME_PATTERN);
const scheduler = z.string().regex(/^[\w-]{1,64}$/);
const jobNumber = count.max(MAX_JOBS);
const bulk = z.object({ request, bulk: count });
const job = z.object({ request, job: jobNumber });

const outcome = z.object({
  attempt: count,
  state: z.enum(['succeeded', 'failed', 'killed']),
  failures: count,
  cause: z.enum(CAUSES).optional(),
  exitCode: z.int().optional(),
});

const child = z.object({ job: jobNumber, index: count, outcome: outcome.optional() });

const decision = z.union([
  z.object({ retry: z.literal(true), delayMs: z.int().nonnegative() }),
  z.object({ retry: z.literal(false), because: z.enum(ENDINGS) }),
]);

export const ARGUMENTS = {
  openRequest: z.tuple([request]),
  reviewRequest: z.tuple([request]),
  setBulkSize: z.tuple([request, z.number().nullable()]),
  claimBulk: z.tuple([bulk, count.min(1).max(MAX_BULK_SIZE)]),
  killRequest: z.tuple([request]),
  registerJobs: z.tuple([bulk]),
  buildTarball: z.tuple([bulk]),
  submitBulk: z.tuple([bulk]),
  reviewBulk: z.tuple([bulk, z.array(child).max(MAX_BULK_SIZE), count.max(MAX_BULK_SIZE)]),
  linger: z.tuple([count]),
  killBulk: z.tuple([bulk]),
  cleanUp: z.tuple([bulk]),
  // The attempt comes from a signal. The ledger ignores a wrong one, where a refusal would end the job's workflow.
  recordDecision: z.tuple([job, z.number(), decision]),
  killJob: z.tuple([job]),
  registerOutputs: z.tuple([request]),
  track: z.tuple([scheduler]),
  planWork: z.tuple([request]),
  mapLocations: z.tuple([request]),
};

/** A schema for each activity, so that one without a schema, or with the wrong one, does not compile. */
type Schemas<Activities> = {
  readonly [Name in keyof Activities]: Activities[Name] extends (...args: infer Arguments) => unknown
    ? z.ZodType<Arguments>
    : never;
};

type Activity = (...args: unknown[]) => Promise<unknown>;

export function withCheckedArguments<Activities extends object>(
  activities: Activities,
  schemas: Schemas<NoInfer<Activities>>,
): Activities {
  const checked = Object.entries(activities as Record<string, Activity>).map(([name, run]) => {
    const schema: z.ZodType<unknown[]> = schemas[name as keyof Activities];
    const activity: Activity = (...args) => {
      const { data, error } = schema.safeParse(args);
      if (data) return run(...data);
      const [issue] = error.issues;
      const message = `${name} got malformed arguments at [${issue?.path.join('.')}]: ${issue?.message}`;
      return Promise.reject(ApplicationFailure.nonRetryable(message, 'MalformedArguments'));
    };
    return [name, activity];
  });
  return Object.fromEntries(checked) as Activities;
}

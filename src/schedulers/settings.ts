import { z } from 'zod';
import { duration, filledText, wholeNumber } from '../formats/spec-fields.js';
import { InputError } from '../model/errors.js';
import { variableOf } from '../model/placeholders.js';
import { setting, type Environment } from '../system/environment.js';

/** Each is read from its variable: `queryIntervalMs` from `BULKFLOW_QUERY_INTERVAL`. */
const schema = z.object({
  /** Batch systems' manuals ask for no more than this. */
  queryIntervalMs: duration.prefault('30s'),
  commandTimeoutMs: duration.prefault('1m'),
  /** How long a shared file system may take to show a result. NFS caches for up to a minute by default. */
  fileDelayMs: duration.prefault('90s'),
  /** How long a job may stay held, or in another state that should pass. */
  holdLimitMs: duration.prefault('1h'),
  /** With less left on the grid proxy, nothing is submitted. */
  minProxyMs: duration.prefault('1h'),
  gliteEndpoint: filledText.optional(),
  /** A WMS's default limit, in bytes. */
  gliteMaxSandbox: wholeNumber(1, 2 ** 40).prefault(10_000_000),
});

export type SchedulerSettings = Readonly<z.output<typeof schema>>;

const variableFor = (key: PropertyKey | undefined): string => variableOf(String(key).replace(/Ms$/, ''));

export function readSchedulerSettings(env: Environment): SchedulerSettings {
  const values = Object.keys(schema.shape).map((key) => [key, setting(env, variableFor(key))]);
  const result = schema.safeParse(Object.fromEntries(values));
  if (result.success) return result.data;
  throw new InputError(
    result.error.issues.map(({ path, message }) => `${variableFor(path[0])}: ${message}`).join('\n'),
  );
}

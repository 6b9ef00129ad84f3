/** The parts of a spec that say where outputs go and who is told of them. */
import { z } from 'zod';
import { DEFAULT_BLOCK_LIMITS } from '../model/output-blocks.js';
import {
  duration,
  filledText,
  listOf,
  memory,
  parsed,
  plainWord,
  spelled,
  wholeNumber,
} from './spec-fields.js';

export const datasetName = parsed('named like /Primary/Processed/TIER', (typed) =>
  /^\/[\w-]{1,99}\/[\w.-]{1,199}\/[A-Z0-9-]{1,99}$/.test(typed) ? typed : undefined,
);

const address = filledText.refine((url) => !/[\r\n]/.test(url), 'must be on one line.');

const destination = spelled(
  { or: { type: 'string' } },
  z.preprocess(
    (entry) => (typeof entry === 'string' ? { url: entry } : entry),
    z.strictObject({ url: address, storage: plainWord.optional(), site: plainWord.optional() }),
  ),
);

export const stageOutSchema = z.strictObject(
  {
    destinations: spelled(
      { or: 'item' },
      z.preprocess(
        (entries) => (Array.isArray(entries) ? (entries as unknown[]) : [entries]),
        z.array(destination),
      ),
    ).optional(),
    siteConfig: filledText.optional(),
    lfnBase: parsed('a path such as /store/user/me', (typed) =>
      /^(\/[\w-][\w.-]*)+\/?$/.test(typed) ? typed.replace(/\/$/, '') : undefined,
    ).optional(),
    retryDelay: duration.prefault('1m'),
  },
  {
    error: (issue) =>
      issue.code === 'invalid_type' ? 'must be like {destinations: [root://host//path]}.' : undefined,
  },
);

export const publishSchema = z.strictObject(
  {
    dataset: spelled(
      { or: { type: 'string' } },
      z.preprocess(
        (value) => (typeof value === 'string' ? { '*': value } : value),
        z.record(z.string(), datasetName, { error: 'must be a name, or map output patterns to names.' }),
      ),
    ),
    catalogue: filledText.optional(),
    custodial: listOf(plainWord).default([]),
    nonCustodial: listOf(plainWord).default([]),
    group: plainWord.default('DataOps'),
    blockFiles: wholeNumber(1, 10_000).default(DEFAULT_BLOCK_LIMITS.files),
    blockEvents: wholeNumber(1, Number.MAX_SAFE_INTEGER).default(DEFAULT_BLOCK_LIMITS.events),
    blockSize: memory.transform((mebibytes) => mebibytes * 2 ** 20).default(DEFAULT_BLOCK_LIMITS.bytes),
    blockAge: duration.default(DEFAULT_BLOCK_LIMITS.ageMs),
  },
  { error: (issue) => (issue.code === 'invalid_type' ? 'must be like {dataset: /A/B/USER}.' : undefined) },
);

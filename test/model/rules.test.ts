import { dirname } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { groupBy, range } from '../../src/model/collections.js';
import { identityOf } from '../../src/model/identity.js';
import { attemptFolder } from '../../src/model/layout.js';
import { MAX_JOBS, MAX_OPEN_BULKS, MAX_RUN } from '../../src/model/limits.js';
import { nextProgressAt } from '../../src/model/messages.js';
import { escapeTemplate, fillTemplate, variableOf } from '../../src/model/placeholders.js';
import { bulkSizeProblem, hasRoom } from '../../src/model/release.js';
import { decideRetry } from '../../src/model/retry.js';
import { MAX_SEED, SEED_STEP, seedOf, SEEDS_PER_JOB } from '../../src/model/seeds.js';
import { specOf } from '../support/specs.js';

describe('seeds', () => {
  test('cannot repeat within the largest request, since the step visits the whole space', () => {
    const gcd = (a, b) => (b === 0 ? a : gcd(b, a % b));
    expect(gcd(SEED_STEP, MAX_SEED)).toBe(1);
    expect(MAX_JOBS * SEEDS_PER_JOB).toBeLessThanOrEqual(MAX_SEED);
  });

  test('lie in range, and each run takes up the walk where the one before left it', () => {
    fc.assert(
      fc.property(fc.string(), fc.integer({ min: 1, max: MAX_RUN - 1 }), (name, run) => {
        const seed = seedOf(name, run);
        expect(seed).toBeGreaterThanOrEqual(1);
        expect(seed).toBeLessThanOrEqual(900_000_000);
        expect(seedOf(name, run + 1)).toBe(((seed - 1 + SEEDS_PER_JOB * SEED_STEP) % MAX_SEED) + 1);
      }),
    );
  });

  test('differ between requests with similar names', () => {
    const seeds = range(20).flatMap((n) => range(500, 1).map((run) => seedOf(`ttbar-${n}`, run)));
    expect(new Set(seeds).size).toBe(seeds.length);
  });
});

test('jobs cover every event once', () => {
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 500 }), fc.integer({ min: 1, max: 60 }), (total, perJob) => {
      const jobs = range(Math.ceil(total / perJob)).map((job) =>
        identityOf(specOf({ events: { total, perJob } }), job),
      );
      expect(jobs.flatMap((job) => range(job.events!, job.firstEvent))).toEqual(range(total, 1));
    }),
  );
});

describe('placeholders', () => {
  const values = new Map([
    ['run', '55'],
    ['trap', '{run}'],
  ]);

  test.each([
    ['out-{run}.root', 'out-55.root'],
    ['${run} ${x:-{run}}', '${run} ${x:-{run}}'],
    ['{{print}} {print $1} {} { run }', '{print} {print $1} {} { run }'],
    ['{"run":{run}}', '{"run":55}'],
    ['{trap}', '{run}'],
  ])('%s gives %s', (template, filled) => expect(fillTemplate(template, values)).toBe(filled));

  test('escaped text comes back as it was', () => {
    const text = fc.string({ unit: fc.constantFrom('{', '}', '$', 'run', ' ', '\n') });
    fc.assert(
      fc.property(text, (original) => {
        expect(fillTemplate(escapeTemplate(original), values)).toBe(original);
      }),
      { numRuns: 2000 },
    );
  });

  test('have variables', () => expect(variableOf('firstEvent')).toBe('BULKFLOW_FIRST_EVENT'));
});

test('a retry waits longer with each failure, until the attempts are used up', () => {
  const decisions = [1, 2, 3].map((failures) =>
    decideRetry({ maxAttempts: 3, retryDelayMs: 10, finalExitCodes: [] }, { failures }),
  );
  expect(decisions).toEqual([
    { retry: true, delayMs: 10 },
    { retry: true, delayMs: 20 },
    { retry: false, because: 'attempts' },
  ]);
});

test.each([
  ['a bulk fits under maxQueued', { unfinishedJobs: 6 }, true],
  ['it does not', { unfinishedJobs: 7 }, false],
  ['a short last bulk fits', { unfinishedJobs: 9, unreleasedJobs: 1 }, true],
  ['one bulk always fits', { bulkSize: 50 }, true],
  ['nothing is left', { unreleasedJobs: 0 }, false],
  ['too many bulks are open', { openBulks: MAX_OPEN_BULKS }, false],
])('release: %s', (_, changes, expected) => {
  const iterator = {
    bulkSize: 4,
    releasedJobs: 0,
    unreleasedJobs: 100,
    unfinishedJobs: 0,
    openBulks: 0,
    ...changes,
  };
  expect(hasRoom({ release: 'auto', maxQueued: 10 }, iterator)).toBe(expected);
  expect(hasRoom({ release: 'manual', maxQueued: 10 }, iterator)).toBe(false);
});

test('a scheduler takes bulks only if it says so', () => {
  expect(bulkSizeProblem(1, { name: 'pbs' })).toBeUndefined();
  expect(bulkSizeProblem(2, { name: 'pbs' })).toMatch(/pbs does not support bulks/);
  expect(bulkSizeProblem(1000, { name: 'local', supportsBulk: true })).toBeUndefined();
  for (const size of [0, -1, 1.5, 1001, '5', null]) {
    expect(bulkSizeProblem(size, { name: 'local', supportsBulk: true })).toMatch(
      /whole number from 1 to 1000/,
    );
  }
});

test('no folder gets more than 1,000 jobs', () => {
  const folders = range(5000, 998_000).map((job) => dirname(attemptFolder({ job, attempt: 1 })));
  expect([...groupBy(folders, dirname).values()].map((jobs) => jobs.length)).toEqual(Array(5).fill(1000));
});

test('a bulk that makes progress for a month hears of it some 200 times', () => {
  let signals = 0;
  for (let now = 0; now < 30 * 86_400_000; now = nextProgressAt(0, now) + 1) signals++;
  expect(signals).toBeGreaterThan(100);
  expect(signals).toBeLessThan(230);
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { range } from '../../src/model/collections.js';
import {
  afterProbe,
  chooseSites,
  failingSites,
  isBurningAttempts,
  standingOf,
  withAttempts,
} from '../../src/model/health.js';
import { identityOf } from '../../src/model/identity.js';

const site = (name, successes, failures) =>
  withAttempts(
    { site: name, succeeded: 0, failed: 0, recentSuccesses: 0, recentFailures: 0, probes: 0 },
    successes,
    failures,
  );
const blamed = (...sites) => failingSites(sites).map((health) => health.site);

test('a site is blamed only while another succeeds', () => {
  expect(blamed(site('A', 10, 1), site('B', 2, 6))).toEqual(['B']);
  expect(blamed(site('A', 0, 10), site('B', 0, 6))).toEqual([]);
  expect(blamed(site('A', 10, 0), site('B', 0, 4))).toEqual([]);
  expect(blamed(site('A', 10, 0), withAttempts(site('B', 100_000, 0), 0, 45))).toEqual(['B']);
});

test('three failed probes make a site the last resort, and successes restore it', () => {
  let health = { ...site('B', 0, 9), pausedUntil: 10 } as ReturnType<typeof site>;
  const standings = range(3).map(() => {
    const standing = standingOf(health, health.pausedUntil!);
    health = withAttempts(afterProbe(health, 10, health.pausedUntil!), 0, 5);
    return standing;
  });
  expect(standings).toEqual(['probing', 'probing', 'probing']);
  expect([standingOf(health, 149), standingOf(health, 150)]).toEqual(['paused', 'last-resort']);
  expect(standingOf(withAttempts(health, 6, 0), 0)).toBe('good');
});

test('a retry avoids the site that just failed only when it has another', () => {
  expect(chooseSites(['A', 'B'], () => 'good', 'A')).toEqual(['B']);
  expect(chooseSites(['A'], () => 'good', 'A')).toEqual(['A']);
  expect(chooseSites(['A', 'B'], (name) => (name === 'B' ? 'last-resort' : 'good'), 'A')).toEqual(['A']);
});

test('a request is not paused for jobs that fail once, for a bad tenth, or near its end', () => {
  expect(isBurningAttempts({ successes: 0, failures: 999, failedJobs: 0 }, 5000)).toBe(false);
  expect(isBurningAttempts({ successes: 9000, failures: 3000, failedJobs: 1000 }, 5000)).toBe(false);
  expect(isBurningAttempts({ successes: 0, failures: 150, failedJobs: 50 }, 49)).toBe(false);
  expect(isBurningAttempts({ successes: 2, failures: 150, failedJobs: 50 }, 50)).toBe(true);
});

test('however a request is extended, its jobs take every event once, and keep theirs', () => {
  const amounts = fc.array(fc.integer({ min: 1, max: 50 }), { minLength: 1, maxLength: 5 });
  fc.assert(
    fc.property(amounts, fc.integer({ min: 1, max: 20 }), (added, perJob) => {
      let before: number[][] = [];
      const totals: number[] = [];
      for (const amount of added) {
        const events = { total: (totals.at(-1) ?? 0) + amount, perJob, earlierTotals: [...totals] };
        const jobs = range(before.length + Math.ceil(amount / perJob)).map((job) =>
          identityOf({ name: 'a', firstRun: 1, events }, job),
        );
        const after = jobs.map((job) => range(job.events!, job.firstEvent));
        expect(after.slice(0, before.length)).toEqual(before);
        expect(after.flat()).toEqual(range(events.total, 1));
        before = after;
        totals.push(events.total);
      }
    }),
  );
});

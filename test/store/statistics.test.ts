import fc from 'fast-check';
import { expect, test } from 'vitest';
import { renderReport } from '../../src/client/report-html.js';
import { buildReport } from '../../src/client/report.js';
import { describeStatus } from '../../src/cli/status-text.js';
import { binRunTimes } from '../../src/model/histogram.js';
import { rateSince, withLulls } from '../../src/model/pace.js';
import { recordNews } from '../../src/store/attempts.js';
import { getRequest } from '../../src/store/requests.js';
import { countBacklog, sampleProgress } from '../../src/store/statistics.js';
import { listenAddress } from '../../src/system/listen-address.js';
import { describeOnBothEngines } from '../support/databases.js';
import { useLedger } from './fixture.js';

describeOnBothEngines((newDatabase) => {
  let ledger;
  const newRequest = useLedger(newDatabase, (opened) => (ledger = opened));
  const reportOf = async (name) => buildReport(ledger, await getRequest(ledger.db, name));

  test('a report counts by site and run time, and keeps what nodes wrote as text', async () => {
    const { db } = ledger;
    const { request, register, submit } = await newRequest();
    expect(await reportOf(request)).toMatchObject({ sites: [], runTimes: null, jobsPerSecond: null });
    expect(renderReport(await reportOf(request))).toContain('No job has ended yet');

    for (const [bulk, sites] of [['A'], ['A', 'B']].entries()) {
      await register(bulk, 4);
      await submit(bulk);
      const routes = JSON.stringify(sites.map((name) => ({ name, hosts: [] })));
      await db.updateTable('bf_Submission').set('Routes', routes).where('Bulk', '=', bulk).execute();
    }
    const odd = '<i>\x1b[2J';
    const end = (job, site, ms, failure?) => ({
      job,
      attempt: 1,
      site,
      startedAt: 5,
      endedAt: 5 + ms,
      failure,
      outputs: [],
    });
    await recordNews(db, request, {
      started: [{ job: 3, attempt: 1 }],
      ended: [end(0, 'A', 61_500), end(1, 'A', 61_900), end(2, odd, 250, { cause: 'lost', detail: odd })],
    });
    const report = await reportOf(request);
    expect(report.sites).toMatchObject([
      { site: odd, failed: 1 },
      { site: 'A', queued: 0, running: 1, succeeded: 2 },
      { site: null, queued: 4 },
    ]);
    expect(report.runTimes).toMatchObject({ medianMs: 61_000, totalMs: 123_650 });
    expect(report.runTimes!.bins.at(-1)).toEqual({ fromMs: 60_000, toMs: 65_000, succeeded: 2, failed: 0 });
    expect(renderReport(report)).not.toContain('<i>');
    expect(describeStatus(report)).not.toContain('\x1b[2J');
    expect((await countBacklog(db)).get(request)).toBeGreaterThan(0);
  });

  test('a sample of progress keeps the last count of each step, even one that fell', async () => {
    const rows = [5, 9, 7, 8].map((Done, step) => ({ Request: 'sampled', At: step * 10_000, Done }));
    await ledger.db.insertInto('bf_Progress').values(rows).execute();
    expect(await sampleProgress(ledger.db, 'sampled', 30_000)).toEqual([
      { at: 30_000, done: 7 },
      { at: 40_000, done: 8 },
    ]);
  });
});

test('the rate starts again after a resubmission', () => {
  const points = (...counts) => counts.map((done, second) => ({ at: 1000 * second, done }));
  expect(rateSince(points(0, 10, 20), { at: 4000, done: 20 })).toBe(5);
  expect(rateSince(points(0, 50, 40, 42), { at: 4000, done: 44 })).toBe(2);
  expect(rateSince(points(0, 50), { at: 4000, done: 40 })).toBeNull();
});

test('progress stays level through a lull', () => {
  const [start, end] = [
    { at: 0, done: 0 },
    { at: 100, done: 5 },
  ];
  expect(withLulls([start, end], 10)).toEqual([start, { at: 90, done: 0 }, end]);
  expect(withLulls([start, end], 50)).toEqual([start, end]);
});

test('every run time falls in one of a few bins', () => {
  const count = fc.record({ ms: fc.nat(), succeeded: fc.integer({ min: 1, max: 1e6 }), failed: fc.nat(9) });
  const sum = (rows) => rows.reduce((total, row) => total + row.succeeded + row.failed, 0);
  fc.assert(
    fc.property(fc.array(count), (counts) => {
      const bins = binRunTimes(counts.toSorted((a, b) => a.ms - b.ms));
      expect(sum(bins)).toBe(sum(counts));
      expect(bins.length).toBeLessThanOrEqual(25);
    }),
    { seed: 1 },
  );
});

test('a bare port is on loopback, and a bad address names its variable', () => {
  const read = (typed) => listenAddress({ ADDRESS: typed }, 'ADDRESS');
  expect(read('')).toBeUndefined();
  expect(read('9464')).toMatchObject({ host: '127.0.0.1', port: 9464 });
  expect(read('[::1]:9464')).toMatchObject({ host: '::1', text: '[::1]:9464' });
  for (const typed of ['0', '70000', ':9464', 'host', 'http://host:1'])
    expect(() => read(typed)).toThrow(/^ADDRESS must/);
});

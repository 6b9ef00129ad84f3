import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readCatalogueFile } from '../../src/formats/catalogue-file.js';
import { range } from '../../src/model/collections.js';
import { admit, eligibleSites } from '../../src/model/matching.js';
import { SiteMap } from '../../src/model/site-map.js';
import { MAX_NAMES_LENGTH, split } from '../../src/model/splitting.js';
import { scratch } from '../support/folders.js';

describe('splitting', () => {
  const files = fc
    .array(fc.tuple(fc.nat(12), fc.constantFrom(0, 0, 0, MAX_NAMES_LENGTH / 2)), { maxLength: 20 })
    .map((entries) =>
      entries.map(([events, padding], n) => ({
        name: `f${n}${'x'.repeat(padding)}`,
        events,
        parents: [`p${n >> 1}`],
      })),
    );

  test('by files gives every file, with its parents, to one job', () => {
    fc.assert(
      fc.property(files, fc.integer({ min: 1, max: 6 }), (all, filesPerJob) => {
        const jobs = split(all, { filesPerJob });
        expect(jobs.flatMap((job) => job.files)).toEqual(all.map(({ name }) => name));
        for (const job of jobs) {
          expect(job.files.length).toBeLessThanOrEqual(filesPerJob);
          expect(job.parents).toEqual([
            ...new Set(all.filter(({ name }) => job.files.includes(name)).flatMap((file) => file.parents)),
          ]);
        }
      }),
    );
  });

  test('by events gives every event, and every empty file, to one job', () => {
    fc.assert(
      fc.property(files, fc.integer({ min: 1, max: 30 }), (all, eventsPerJob) => {
        const eventsOf = (names) =>
          names.flatMap((name) =>
            range(all.find((file) => file.name === name)!.events).map((n) => `${name.slice(0, 4)}:${n}`),
          );
        const jobs = split(all, { eventsPerJob });
        const read = jobs.map((job) =>
          eventsOf(job.files).slice(job.skipEvents, job.events < 0 ? undefined : job.skipEvents + job.events),
        );
        expect(read.flat()).toEqual(eventsOf(all.map(({ name }) => name)));
        expect(read.every((events) => events.length <= eventsPerJob)).toBe(true);
        const empty = all.filter(({ events }) => events === 0).map(({ name }) => name);
        expect(jobs.flatMap((job) => job.files).filter((name) => empty.includes(name))).toEqual(empty);
      }),
      { numRuns: 300 },
    );
  });
});

describe('matching', () => {
  const map = new SiteMap({
    sites: ['T1_A', 'T2_B', 'T2_C'].map((name) => ({ name, hosts: [] })),
    reads: [
      ['A_Disk', 'T1_A'],
      ['A_MSS', 'T1_A'],
      ['B', 'T2_B'],
      ['B', 'T2_C'],
      ['C', 'T2_C'],
    ],
    serves: [
      ['se.a.org', 'A_Disk'],
      ['se.a.org', 'A_MSS'],
    ],
  } as any);
  const at = (...storages) => [{ storages, incomplete: [] }];
  function match(need, lists = {}) {
    const { sites, reason } = eligibleSites(
      { input: [], parents: [], pileup: [], ...need },
      { whitelist: [], blacklist: [], trust: false, ...lists },
      map,
      () => undefined,
    );
    return reason ?? sites.join();
  }

  test.each([
    [{ input: at('B') }, {}, /^T2_B,T2_C$/],
    [{ input: at('SE.a.org') }, {}, /^T1_A$/],
    [{ input: at('A_Disk', 'B'), parents: at('B'), pileup: at('C', 'A_Disk') }, {}, /^T2_C$/],
    [{ input: at('A_Disk', 'B') }, { whitelist: ['t2_*'], blacklist: ['T2_C'] }, /^T2_B$/],
    [{}, { blacklist: ['T2_*'] }, /^T1_A$/],
    [{ input: at('A_MSS'), pileup: at('C') }, { whitelist: ['T2_*'], trust: true }, /^T2_C$/],
    [{ input: at('A_MSS') }, {}, /tape only, at A_MSS/],
    [{ input: at('A_MSS', 'Z') }, {}, /storage Z is not in the site map/],
    [{ input: [{ storages: [], incomplete: ['B'] }] }, {}, /nowhere; the copy at B is incomplete/],
    [{ input: at('A_Disk'), parents: at('C') }, {}, /a parent block is at T2_C, and the other data at T1_A/],
    [{ input: at('B') }, { whitelist: ['T1_A'] }, /removed by siteWhitelist/],
    [{ input: at('C') }, { blacklist: ['T2_C'] }, /removed by siteBlacklist/],
  ])('%j with %j', (need, lists, expected) => expect(match(need, lists)).toMatch(expected));

  test('only a normal site with room takes work, and a draining one finishes what it has', () => {
    const book = new Map(
      Object.entries({
        a: { state: 'down', jobs: 0 },
        b: { state: 'draining', jobs: 1 },
        c: { state: 'normal', jobs: 4, maxJobs: 4 },
        d: { state: 'normal', jobs: 9 },
      }),
    );
    const sitesFor = (eligible, held?) => admit(eligible.split(''), book as any, { jobs: 1, held });
    expect(sitesFor('abc').reason).toBe('a is down, b is draining, c is full (4 of 4 jobs)');
    expect(
      [
        sitesFor('abcde'),
        sitesFor('abc', 'b'),
        sitesFor('bd', 'b'),
        sitesFor('ce', 'c'),
        sitesFor('a', 'a'),
      ].map(({ sites }) => sites.join('')),
    ).toEqual(['ed', 'b', 'd', 'ce', '']);
  });
});

describe('a catalogue file', () => {
  const read = (name, text) => readCatalogueFile(join(scratch({ [name]: text }), name));

  test.each([
    ['a.csv', 'file,size,events,storages\n/a é,10,0,X Y\n'],
    [
      'a.csv',
      '\uFEFFMy files, 2027\r\n\r\nLFN;Size;Events;Storages;Remark\r\n;;;;\r\n/a é; 10 ;0;"X;Y";fine\r\n',
    ],
    ['a.tsv', '# comment\nevent_count\tfile_size\tFile name\tRSEs\n0\t1e1\t/a é\tX,Y'],
    ['a.json', '[{"file": "/a é", "size": "10", "events": 0, "storages": ["X", "Y"], "block": null}]'],
  ])('%s as %j', async (name, text) => {
    expect(await read(name, text)).toEqual([{ file: '/a é', size: 10, events: 0, storages: ['X', 'Y'] }]);
  });

  test('may be one name a line', async () =>
    expect(await read('a.txt', '/a\n\n/b,c\n')).toEqual([{ file: '/a' }, { file: '/b,c' }]));

  test.each([
    ['/a,1', /no line names the columns/],
    ['file,events\n/a,1\n/b,1.000', /a\.csv:3: events: must be a whole number/],
    ['file,storages\n/a,X,Y', /line 2 has more cells/],
    ['file\n/a\n/a', /a\.csv:3: \/a is also at .*:2/],
    ['file,lfn\n/a,/b', /two columns both mean "file"/],
    ['file,size\n,3', /:2: file: is missing/],
    ['file,size\n/a,3\nTotal,3', /:3: file: is a total/],
    ['file,size\n', /lists no file/],
  ])('refuses %j', (text, message) => expect(read('a.csv', text)).rejects.toThrow(message));
});

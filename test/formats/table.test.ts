import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readTable } from '../../src/formats/table.js';
import { formatRanges, parseRanges } from '../../src/model/ranges.js';
import { gridTable, spelledAs } from '../../src/model/table.js';
import { scratch } from '../support/folders.js';
import { runOnNode } from '../support/node.js';

const read = (text) => readTable(join(scratch({ 'a.csv': text }), 'a.csv'));

test.each([
  'mass,label\n007,"a, ""é"""\n"1,5",1e-3\n',
  '\uFEFFsep=;\r\nScan of masses;\r\n\r\nmass;label\r\n007;"a, ""é"""\r\n;\r\n1,5;1e-3\r\n',
  'Scan, second try\n\nmass\tlabel\n007\ta, "é"\n1,5\t1e-3',
  '"mass","label"\n"007","a, ""é"""\n"1,5","1e-3"',
  'mass , label,\n007 , "a, ""é""",\n"1,5", 1e-3,\n',
])('reads %j', async (text) => {
  const { columns, rows } = await read(text);
  expect([columns, ...rows]).toEqual([
    ['mass', 'label'],
    ['007', 'a, "é"'],
    ['1,5', '1e-3'],
  ]);
});

test.each([
  ['mass\n1,5\n2,5\n', ['1,5', '2,5']],
  ['cut\na,b\nc,d\n', ['a,b', 'c,d']],
])('a table of one column keeps its commas: %j', async (text, cells) =>
  expect((await read(text)).rows.flat()).toEqual(cells),
);

test.each([
  ['', /is empty/],
  ['a,b\n', /no row/],
  ['a,b\nx,1\ny,2\nTotal,3', /looks like a total/],
  ['a,b\n1,2\n1,2,3', /"1,2,3" does not have a cell for each of a, b/],
  ['a,b\n1,2,3\nx,y\nz,w', /"1,2,3" does not have a cell/],
  ['a,b\n1,2\n3', /"3" does not have a cell/],
])('refuses %j', (text, message) => expect(read(text)).rejects.toThrow(message));

test('a header may differ from its placeholders in letter case, unless that is ambiguous', async () => {
  const spec = {
    jobs: undefined,
    table: 't.csv',
    config: 'c',
    command: ['sh', '-c', 'echo {maxPt} $BULKFLOW_MAX_PT; cat c'],
  };
  const { stdout } = await runOnNode(spec, { 't.csv': 'MAXPT;Label\n20;top\n', c: '{label}\n' });
  expect(stdout).toBe('20 20\ntop\n');
  expect(spelledAs(['MASS', 'JOBNAME'], ['mass', 'Mass', 'jobName'])).toEqual(['MASS', 'JOBNAME']);
  expect(spelledAs(['MAXPT', 'max_pt'], ['maxPt'])).toEqual(['MAXPT', 'max_pt']);
});

test('a grid has every combination', () => {
  expect(gridTable({ a: ['1', '2'], b: ['x', 'y'] }).rows.map((row) => row.join(''))).toEqual([
    '1x',
    '1y',
    '2x',
    '2y',
  ]);
});

test('ranges read back as they were written', () => {
  fc.assert(
    fc.property(fc.uniqueArray(fc.nat(40), { minLength: 1 }), (jobs) => {
      const ascending = jobs.toSorted((a, b) => a - b);
      expect(parseRanges(formatRanges(ascending), 41)).toEqual(ascending);
    }),
  );
  for (const text of ['', '3-1', 'a', '0-99999999999']) expect(() => parseRanges(text, 10)).toThrow(/job/);
});

test.each([
  ['mass,width\nGeV,mm\n1,2\n3,4e-2\n', 'GeV,mm'],
  ['label;mass\n;[GeV]\na;1,5\n', ';[GeV]'],
])('refuses a row of units: %j', (text, row) =>
  expect(read(text)).rejects.toThrow(`"${row}" below the header`),
);

test.each([
  'label,cut\na,auto\nb,1\n',
  'mass,cut\n1,auto\n2,1\n',
  'cut\ninf\n1\n',
  'kind,n\ntotal,1\nelastic,2\n',
])('a word above numbers may be a value: %j', async (text) =>
  expect((await read(text)).rows).toHaveLength(2),
);

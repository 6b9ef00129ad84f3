import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { z } from 'zod';
import { writeStarter } from '../../src/client/starter.js';
import { readDraft } from '../../src/formats/draft.js';
import { specJsonSchema } from '../../src/formats/json-schema.js';
import { scratch } from '../support/folders.js';

const schema: any = specJsonSchema();
const accepts = (text) => z.fromJSONSchema(schema).safeParse(parse(text)).success;

test.each([
  readFileSync('examples/pi/pi.yaml', 'utf8'),
  readFileSync('examples/skim/skim.yaml', 'utf8'),
  '{$schema: x, command: [true], proxy: true, outputs: a.root, grid: {mass: [1, 2]}, finalExitCodes: [2]}',
  '{env: {OMP_NUM_THREADS: 1}, input: {files: a, parents: no}, events: 1e6, jobs: 1_000}',
  '{stageOut: {destinations: /a}, publish: {dataset: /A/B/USER}, scheduler: ./pbs.mjs}',
  '{stageOut: {destinations: [/a, {url: /b, site: X}]}, publish: {dataset: {"*": /A/B/USER}}}',
])('accepts spec %#', (text) => expect(accepts(text)).toBe(true));

test.each(['bulksize: 1', 'input: {datset: a}', 'release: never', 'bulkSize: 1001', 'command: a b'])(
  'rejects %s',
  (text) => expect(accepts(text)).toBe(false),
);

test('the starter names the built schema, and meets it', async () => {
  const file = join(scratch(), 'a.yaml');
  await writeStarter(file);
  const text = readFileSync(file, 'utf8');
  const url = new URL(/^# yaml-language-server: \$schema=(.*)/.exec(text)![1]!);
  expect(JSON.parse(readFileSync(url, 'utf8'))).toEqual(schema);
  expect(accepts(text)).toBe(true);
});

test('a $schema key does not make another spec', async () => {
  const spec = { name: 'a', jobs: 1, command: ['true'] };
  const directory = scratch({
    'a.json': JSON.stringify({ $schema: 'x', ...spec }),
    'b.json': JSON.stringify(spec),
  });
  const digest = async (file) =>
    (await readDraft(join(directory, file), { env: { BULKFLOW_HOME: directory }, directory })).digest;
  expect(await digest('a.json')).toBe(await digest('b.json'));
});

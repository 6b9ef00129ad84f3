import { describe, test as base } from 'vitest';
import { fileProblem, namingProblem, patternProblem } from '../../src/locations/dbs-lexicon.js';
import { dbsRegistrar } from '../../src/locations/dbs-registrar.js';
import { dbsCatalogue } from '../../src/locations/dbs.js';
import { HttpService, RejectedError } from '../../src/locations/http.js';
import { phedexTransfers } from '../../src/locations/phedex-transfers.js';
import { phedexReplicas } from '../../src/locations/phedex.js';
import { rucioTransfers } from '../../src/locations/rucio-transfers.js';
import { Rucio } from '../../src/locations/rucio.js';
import type { OutputBlock } from '../../src/model/output-blocks.js';
import { startServices } from '../stand-ins/services/index.js';

const [DISK, TAPE, BUFFER, OTHER] = ['T2_XX_A', 'T1_XX_B_MSS', 'T1_XX_B_Buffer', 'T2_XX_C'];
const dataset = '/Made/Era-Up-v2/RECO';
const name = `${dataset}#1`;
const files = ['/store/a', '/store/b&<"c>%41'];

const blockOf = (names: string[], parents: string[] = []): OutputBlock => ({
  name,
  dataset,
  storage: DISK,
  files: names.map((lfn) => ({
    name: lfn,
    size: 5,
    events: 2,
    cksum: '7',
    adler32: '0000000a',
    parents,
    lumis: [[1, 2]],
  })),
});
const block = blockOf(files);

async function start() {
  const services = await startServices();
  services.setSiteMap({ A: [DISK] });
  services.addNodes([TAPE, BUFFER, OTHER]);
  const { env } = services;
  const http = new HttpService('Service', env);
  const rucio = new Rucio(env.BULKFLOW_RUCIO_URL, http, env);
  const replicas = { phedex: phedexReplicas(env.BULKFLOW_PHEDEX_URL, http), rucio };
  return {
    ...services,
    replicas,
    catalogue: dbsCatalogue(env.BULKFLOW_DBS_URL, http, undefined),
    dbs: dbsRegistrar(env.BULKFLOW_DBS_URL, http),
    phedex: phedexTransfers(env.BULKFLOW_PHEDEX_URL, http, { dbs: env.BULKFLOW_DBS_URL, group: 'Ops' }),
    rucio: rucioTransfers(rucio),
  };
}

const test = base.extend<{ grid: Awaited<ReturnType<typeof start>> }>({
  grid: async ({ task: _task }, use) => {
    const grid = await start();
    await use(grid);
    await grid.close();
  },
});

const NOTHING = { dbs: [], phedex: [], subscriptions: [], rucio: [], rules: [] };
const EXPECTED = {
  dbs: { ...NOTHING, dbs: [{ name, origin: DISK, files }] },
  phedex: {
    ...NOTHING,
    phedex: [{ name, node: DISK, files }],
    subscriptions: [
      { dataset, node: TAPE, custodial: true },
      { dataset, node: OTHER, custodial: false },
    ],
  },
  rucio: {
    ...NOTHING,
    rucio: [{ name, rse: DISK, files, open: false }],
    rules: [
      { name, rse: DISK },
      { name: dataset, rse: TAPE },
      { name: dataset, rse: OTHER },
    ],
  },
};

async function publish(client) {
  await client.register(block);
  await client.subscribe?.(dataset, { node: TAPE, custodial: true });
  await client.subscribe?.(dataset, { node: OTHER, custodial: false });
}

describe.concurrent.each([
  ['dbs', /bulkblocks/],
  ['phedex', /inject/],
  ['phedex', /subscribe$/],
  ['rucio', /RECO$/],
  ['rucio', /%231$/],
  ['rucio', /attachments/],
  ['rucio', /replicas/],
  ['rucio', /status/],
  ['rucio', /rules/],
])('%s writes once, with trouble at %s', (service, step) => {
  test('when replies are lost, and when repeated', async ({ grid, expect }) => {
    grid.fail(step, 'lost-reply', 2);
    await publish(grid[service]);
    expect(grid.registered).toEqual(EXPECTED[service]);
    await publish(grid[service]);
    expect(grid.registered).toEqual(EXPECTED[service]);
  });
});

describe.concurrent.each([
  ['dbs', /bulkblocks/],
  ['phedex', /inject/],
  ['phedex', /subscribe$/],
  ['rucio', /status/],
  ['rucio', /rules/],
])('%s writes once, with an outage at %s', (service, step) => {
  test('which is an error while it lasts', { timeout: 15_000 }, async ({ grid, expect }) => {
    grid.fail(step, 'error', Infinity);
    await expect(publish(grid[service])).rejects.toThrow(/503/);
    expect(grid.registered).not.toEqual(EXPECTED[service]);
    grid.heal();
    await publish(grid[service]);
    expect(grid.registered).toEqual(EXPECTED[service]);
  });
});

test('what is registered can be read as input', async ({ grid, expect }) => {
  grid.addBlock({ name: '/Made/Up-v1/RAW#1', files: [{ name: '/store/p', size: 1, events: 1 }] });
  await grid.dbs.register(blockOf(files, ['/store/p']));
  expect(await grid.catalogue.blocks(dataset)).toEqual([{ name, origin: DISK }]);
  expect(await grid.catalogue.contents({ name }, true)).toEqual({
    files: files.map((lfn) => ({ name: lfn, size: 5, events: 2, parents: ['/store/p'] })),
    parents: [{ name: '/Made/Up-v1/RAW#1' }],
  });
});

test('DBS refuses a parent that it does not know', async ({ grid, expect }) => {
  await expect(grid.dbs.register(blockOf(files, ['/store/p']))).rejects.toThrow(RejectedError);
});

test('a file that PhEDEx silently skips is an error', async ({ grid, expect }) => {
  await grid.phedex.register(block);
  await expect(grid.phedex.register(blockOf([...files, '/store/late']))).rejects.toThrow(/late is missing/);
});

test('PhEDEx refuses a buffer, and a change of custodiality', async ({ grid, expect }) => {
  await publish(grid.phedex);
  expect(await grid.phedex.problemWith({ node: BUFFER, custodial: false })).toMatch(/buffer/);
  await expect(grid.phedex.subscribe(dataset, { node: TAPE, custodial: false })).rejects.toThrow(
    /custodiality/,
  );
});

test('a PhEDEx request that waits for approval is not made again', async ({ grid, expect }) => {
  await grid.phedex.register(block);
  const form = {
    node: TAPE,
    data: `<dataset name="${dataset}"/>`,
    group: 'Ops',
    custodial: 'y',
    request_only: 'y',
  };
  await fetch(`${grid.env.BULKFLOW_PHEDEX_URL}/subscribe`, {
    method: 'POST',
    body: new URLSearchParams(form),
  });
  expect(grid.registered.subscriptions).toHaveLength(1);
  await publish(grid.phedex);
  expect(grid.registered).toEqual(EXPECTED.phedex);
});

test('a rule that Rucio cannot make just now is asked for again', async ({ grid, expect }) => {
  grid.fail(/rules/, 'rule-locked');
  await publish(grid.rucio);
  expect(grid.registered).toEqual(EXPECTED.rucio);
});

test('names that the DBS writer would refuse are found beforehand', ({ expect }) => {
  for (const lfn of ['/store/user/j.doe', '/store/temp/group/top_x/a/1', '/store/mc', '/store/mc/2024'])
    expect(namingProblem(lfn, [dataset])).toBeUndefined();
  for (const lfn of ['/data/me', '/store/user', '/store/user/me/v1.2', '/store/user/me/2024', '/store/mcx'])
    expect(namingProblem(lfn, [dataset])).toMatch(`no files under ${lfn}.`);
  for (const refused of ['/4Top/Era-v1/RECO', '/Top/Era-v1/RECO2'])
    expect(namingProblem('/store/mc', [dataset, refused])).toMatch(`no dataset named ${refused}.`);
});

test('so are outputs, by their patterns and then by themselves', ({ expect }) => {
  expect(
    patternProblem(['./out-{run}.root', 'sub/*_[ab]?.root', 'folder/', 'out*'], () => true),
  ).toBeUndefined();
  for (const pattern of ['*.txt', 'a.b.root', 'two words.root', 'v1.2/*.root'])
    expect(patternProblem(['a.root', pattern], () => true)).toMatch(`no file like ${pattern}:`);
  expect(patternProblem(['*.txt'], (path) => path.endsWith('.root'))).toBeUndefined();
  expect(fileProblem({ path: 'a.root', size: 1 })).toBeUndefined();
  expect(fileProblem({ path: 'a.root', size: 1, lfn: `/${'a'.repeat(500)}.root` })).toMatch('longer than');
});

test('Rucio gets a large block in parts', async ({ grid, expect }) => {
  const many = Array.from({ length: 1001 }, (_, index) => `/store/${index}`);
  await grid.rucio.register(blockOf(many));
  expect(grid.registered.rucio).toEqual([{ name, rse: DISK, files: many, open: false }]);
});

describe.each(['phedex', 'rucio'])('%s', (service) => {
  test('finds a registered block at its origin', async ({ grid, expect }) => {
    await grid[service].register(block);
    expect((await grid.replicas[service].locate([name])).get(name)).toEqual({
      storages: [DISK],
      incomplete: [],
    });
  });

  test('refuses an unknown node, and custody on disk', async ({ grid, expect }) => {
    const client = grid[service];
    const unknown = { node: 'T2_XX_None', custodial: false };
    expect(await client.problemWith(unknown)).toMatch(/knows no/);
    expect(await client.problemWith({ ...unknown, node: 'Nowhere' })).toMatch(/knows no/);
    expect(await client.problemWith({ node: DISK, custodial: true })).toMatch(/custodial/);
    expect(await client.problemWith({ node: DISK, custodial: false })).toBeUndefined();
    expect(await client.problemWith({ node: TAPE, custodial: true })).toBeUndefined();
    await client.register(block);
    await expect(client.subscribe(dataset, unknown)).rejects.toThrow(RejectedError);
  });
});

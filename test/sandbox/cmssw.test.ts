import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseCfg } from '../../src/formats/cfg-parser.js';
import { cfgTemplate } from '../../src/formats/cfg-template.js';
import { InputError } from '../../src/model/errors.js';
import { bulkOnNode, runOnNode } from '../support/node.js';
import { describeWith, program, samples } from '../support/real-parts.js';

const valuesOf = (text) =>
  Object.fromEntries(
    parseCfg(text, 'job.cfg').assignments.map(({ path, values }) => [path, values.map((v) => v.text).join()]),
  );

/** The configurations of three jobs, which share 250 events. */
async function rewritten(cfg, input = {}) {
  const spec = { config: 'job.cfg', command: ['cat', '{config}'], events: 250, eventsPerJob: 100, ...input };
  const { run } = await bulkOnNode(spec, { 'job.cfg': cfg });
  return [(await run(0)).stdout, (await run(1)).stdout, (await run(2)).stdout];
}

const seedsOf = (text) =>
  Object.entries(valuesOf(text)).flatMap(([path, value]) =>
    /seed/i.test(path) && value ? value.split(',') : [],
  );

const GENERATOR = `# process OLD = { untracked uint32 firstRun = 9 }
process GEN = {
  source = FlatRandomEGunSource { untracked uint32 firstRun=1 /* } */ string note = "firstRun = 2 }" }
  replace FlatRandomEGunSource.firstRun = 3
  service = RandomNumberGeneratorService {
    untracked uint32 sourceSeed = 1 // untracked uint32 sourceSeed = 7
    PSet moduleSeedVectors = { untracked vuint32 mix = {2,3} }
  }
  replace RandomNumberGeneratorService.moduleSeeds.g4SimHits = 4
  module reader = Analyzer { untracked string fileName = "input.root" }
  module out = PoolOutputModule { untracked string fileName = 'file:gen.root' untracked string catalog = "c.xml" }
  path p = {run}
}`;

describe('an old .cfg', () => {
  test('gets its values wherever they are set, and nothing else changes', async () => {
    const jobs = await rewritten(GENERATOR);
    expect(valuesOf(jobs[2])).toMatchObject({
      'source.firstRun': '57',
      'FlatRandomEGunSource.firstRun': '57',
      'source.firstEvent': '201',
      'source.maxEvents': '50',
      'source.note': '"firstRun = 2 }"',
      'reader.fileName': '"input.root"',
      'out.fileName': '"file:demo-57-out.root"',
      'out.catalog': '"demo-57-out-Output.xml"',
    });
    expect(jobs[0]).toMatch(
      /^# process OLD = \{ untracked uint32 firstRun = 9 \}[^]*sourceSeed = 7[^]*p = \{run\}/,
    );
    expect(new Set(jobs.flatMap(seedsOf)).size).toBe(12);
  });

  test('an output declared by its old name is found under the new one', async () => {
    const command = ['touch', 'demo-55-out.root'];
    const { outputs } = await runOnNode(
      { config: 'a.cfg', command, outputs: 'gen.root' },
      { 'a.cfg': GENERATOR },
    );
    expect(outputs).toMatchObject([{ path: 'demo-55-out.root', size: 0 }]);
  });

  test('a PoolSource skips events, since a firstRun would drop them', async () => {
    const [, second] = await rewritten('process R = { source = PoolSource { vstring fileNames = {"a"} } }');
    expect(valuesOf(second)).toMatchObject({ 'source.skipEvents': '100', 'source.maxEvents': '100' });
    expect(second).not.toMatch(/firstRun|firstEvent/);
  });

  test('fails the job if the set-up replaced it', async () => {
    const input = { config: 'a.cfg', command: ['true'], setup: 'echo "process X = {}" >a.cfg' };
    expect((await runOnNode(input, { 'a.cfg': GENERATOR })).failure?.cause).toBe('config');
  });

  test.each([
    ['process A = {\n source = S {\n}', /job\.cfg:1: this \{ is never closed/],
    ['process A = { include "source.cfi" }', /no source block/],
    ['process A = { source = PythiaSource {} include "seeds.cff" }', /all jobs would share/],
  ])('refuses %j', (cfg, message) => expect(rewritten(cfg)).rejects.toThrow(message));

  test('a damaged one is rewritten or refused, and never crashes the parser', () => {
    const cut = fc.nat(GENERATOR.length);
    fc.assert(
      fc.property(cut, cut, (from, to) => {
        const attempt = () => {
          try {
            return cfgTemplate(GENERATOR.slice(0, from) + GENERATOR.slice(to), 'job.cfg', {}).template;
          } catch (error) {
            return error instanceof InputError ? 'refused' : 'crashed';
          }
        };
        expect(attempt()).toMatch(/^refused$|\{run\}/);
      }),
      { numRuns: 1000 },
    );
  });
});

describeWith('the real .cfg files', samples, (folder) => {
  test.each([
    [
      'qcd.cfg',
      4,
      { 'FEVT.fileName': '"demo-57-FEVT.root"', 'source.maxEvents': '50', 'source.maxEventsToPrint': '0' },
    ],
    [
      'pythia.cfg',
      1,
      { 'out.fileName': '"demo-57-out.root"', 'maxEvents.input': '50', 'source.firstEvent': '201' },
    ],
    [
      'repacker.cfg',
      0,
      { 'RAW.fileName': '"demo-57-RAW.root"', 'source.fileNames': "'testRandomFilter.dat'" },
    ],
  ])('%s', async (file, seedCount, expected) => {
    const jobs = await rewritten(readFileSync(join(folder, 'prodagent', file)));
    expect(jobs.map((job) => valuesOf(job)['source.firstRun'])).toEqual(['55', '56', '57']);
    expect(valuesOf(jobs[2])).toMatchObject(expected);
    expect(new Set(jobs.flatMap(seedsOf)).size).toBe(3 * seedCount);
  });
});

describeWith('a Python configuration', program('python3'), (python) => {
  test('gets assignments appended, and its own braces are left alone', async () => {
    const pset = `import FWCore.ParameterSet.Config as cms
process = cms.Process("GEN")
run = "mine"
process.note = cms.string(f"{run}")
process.source = cms.Source("EmptySource")
process.RandomNumberGeneratorService = cms.Service(
    generator = cms.PSet(initialSeed = cms.untracked.uint32(1), engineName = cms.untracked.string("HepJamesRandom")),
    mix = cms.PSet(initialSeedSet = cms.untracked.vuint32(1, 2)))
process.RAW = cms.OutputModule("PoolOutputModule", fileName = cms.untracked.string("file:raw.root"))`;
    const { run } = await bulkOnNode(
      {
        config: 'gen.py',
        sandbox: 'FWCore',
        command: [python, '-c', 'import gen; gen.process.dump()'],
        events: 150,
        eventsPerJob: 100,
      },
      {
        'gen.py': pset,
        'FWCore/ParameterSet/Config.py': readFileSync(new URL('../support/cms_stand_in.py', import.meta.url)),
      },
    );
    const jobs = [JSON.parse((await run(0)).stdout), JSON.parse((await run(1)).stdout)];
    expect(jobs[1]).toMatchObject({
      note: 'mine',
      source: { firstRun: 56, firstEvent: 101 },
      maxEvents: { input: 50 },
      RAW: { fileName: 'file:demo-56-RAW.root' },
    });
    const engines = jobs.map((job) => job.RandomNumberGeneratorService);
    expect(
      new Set(engines.flatMap(({ generator, mix }) => [generator.initialSeed, ...mix.initialSeedSet])).size,
    ).toBe(6);
  });
});

describe('with an input', () => {
  const inputs = new Map([
    [4, { files: ['/store/a.root'], parents: [], skipEvents: 0, events: -1 }],
    [
      900,
      {
        files: ['/store/b.root', "/data/it's a *.root"],
        parents: ['/store/raw.root'],
        skipEvents: 30,
        events: 100,
      },
    ],
  ]);
  const spec = { input: { files: 'unused', parents: true }, eventsPerJob: 100 };
  const secondJob = async (changes, files = {}) =>
    (await (await bulkOnNode({ ...spec, ...changes }, files, { inputs })).run(1)).stdout;

  test('a job gets its own run, and each file as an argument', async () => {
    const printed = await secondJob({
      command: ['printf', '%s|', '{run}', '{inputs}', '-p={parents}', '{skipEvents}'],
    });
    expect(printed).toBe("955|/store/b.root|/data/it's a *.root|-p=/store/raw.root|30|");
  });

  test('a .cfg gets its files and their parents', async () => {
    const cfg = 'process R = { source = PoolSource { untracked vstring fileNames = {"old", "older"} } }';
    expect(
      valuesOf(await secondJob({ config: 'a.cfg', command: ['cat', 'a.cfg'] }, { 'a.cfg': cfg })),
    ).toMatchObject({
      'source.fileNames': `"/store/b.root","file:/data/it's a *.root"`,
      'source.secondaryFileNames': '"/store/raw.root"',
      'source.skipEvents': '30',
      'source.maxEvents': '100',
    });
  });

  test.skipIf(!process.env.CI && !program('python3'))('so does a Python configuration', async () => {
    const files = {
      'a.py':
        'import FWCore.ParameterSet.Config as cms\nprocess = cms.Process("R")\nprocess.source = cms.Source("PoolSource")',
      'FWCore/ParameterSet/Config.py': readFileSync(new URL('../support/cms_stand_in.py', import.meta.url)),
    };
    const printed = await secondJob(
      { config: 'a.py', sandbox: 'FWCore', command: ['python3', '-c', 'import a; a.process.dump()'] },
      files,
    );
    expect(JSON.parse(printed).source).toEqual({
      fileNames: ['/store/b.root', "file:/data/it's a *.root"],
      secondaryFileNames: ['/store/raw.root'],
      skipEvents: 30,
    });
  });
});

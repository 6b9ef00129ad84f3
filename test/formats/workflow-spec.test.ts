import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readDraft } from '../../src/formats/draft.js';
import { readJobConfig } from '../../src/formats/job-config.js';
import { parsePythonLiteral } from '../../src/formats/python-literal.js';
import { scratch } from '../support/folders.js';

const named = (tag, values) =>
  Object.entries(values)
    .map(([name, value]) => `<${tag} Name="${name}">\n\t${String(value)}\n</${tag}>`)
    .join('');
const dataset = (list, entries) => `<${list}><DatasetInfo>${named('Entry', entries)}</DatasetInfo></${list}>`;
const INPUT = dataset('InputDatasets', { PrimaryDataset: 'A', DataTier: 'DIGI', ProcessedDataset: 'B' });

function read(parameters, inStep = '', flags: object = { config: 'a.cfg' }) {
  const directory = scratch({
    'flow.xml': `<WorkflowSpec>${named('Parameter', { WorkflowName: '007', ...parameters })}<Payload>
      <PayloadNode Name="cmsRun1" Type="CMSSW">
        <Application><Project Value="CMSSW"/><Executable Value="cmsRun"/>
          <Version Value="CMSSW_1_1_0"/><Architecture Value="slc3; x"/></Application>
        ${dataset('OutputDatasets', { PrimaryDataset: 'A', ProcessedDataset: 'C', DataTier: 'RECO', OutputModuleName: 'out' })}
        ${inStep}<PayloadNode Name="stageOut1" Type="StageOut"/>
      </PayloadNode></Payload></WorkflowSpec>`,
  });
  const env = { BULKFLOW_HOME: directory, BULKFLOW_CATALOGUE: 'catalogue.csv' };
  return readDraft(join(directory, 'flow.xml'), { env, directory, flags });
}

test('carries over the name, release, input, splitting and outputs, and names the rest', async () => {
  const { spec, notes } = await read({ SplitType: 'event', SplitSize: 100, MergedLFNBase: '/store' }, INPUT);
  expect(spec).toMatchObject({
    name: '007',
    command: ['cmsRun', '{config}'],
    outputs: ['{jobName}-out.root'],
    input: { dataset: '/A/B/DIGI', splitting: { eventsPerJob: 100 } },
  });
  expect(spec.setup[0]).toBe("export SCRAM_ARCH='slc3; x'");
  expect(notes.join('\n')).toMatch(/stageOut1[^]*\/A\/C\/RECO[^]*parameters MergedLFNBase\./);
});

test('flags replace the amounts that they would clash with', async () => {
  const amounts = { TotalEvents: 1000, EventsPerJob: 100, InitialRun: 55 };
  expect((await read(amounts)).spec).toMatchObject({ jobs: 10, firstRun: 55 });
  expect((await read(amounts, '', { config: 'a.cfg', jobs: 2 })).spec.events).toEqual({
    total: 200,
    perJob: 100,
  });
  const { spec } = await read({ SplitType: 'event', SplitSize: 9 }, INPUT, {
    command: ['true'],
    filesPerJob: 3,
  });
  expect([spec.input?.splitting, spec.setup]).toEqual([{ filesPerJob: 3 }, []]);
});

test.each([
  [{}, '', /Pass --events/],
  [{ OnlyBlocks: '/A/B/DIGI#1' }, INPUT, /OnlyBlocks/],
  [{ SplitType: 'lumi' }, INPUT, /SplitType/],
  [{ SplitSize: 'many' }, INPUT, /flow.xml: SplitSize: must be a whole number/],
  [{}, INPUT + INPUT, /takes one/],
  [{}, '<PayloadNode Name="cmsRun2" Type="CMSSW"/>', /cmsRun1, cmsRun2/],
  [{}, '<ScriptControls><ScriptList><Script Value="T0.Repack"/></ScriptList></ScriptControls>', /T0.Repack/],
  [{}, '<CMSSWConfig><Source><SourceType Value="PoolSource"/></Source></CMSSWConfig>', /read the same/],
])('refuses %j %#', (parameters, inStep, message) =>
  expect(read(parameters, inStep)).rejects.toThrow(message),
);

test('asks for the configuration', () => expect(read({}, INPUT, {})).rejects.toThrow('--config'));

const embedded = (text) =>
  `<Configuration Encoding="base64">${Buffer.from(text).toString('base64')}</Configuration>`;
const DICTIONARY = `{'procname': 'P', # a comment
  'main_input': {'@classname': ('string', 'tracked', 'PoolSource'), 'fileNames': ('vstring', 'untracked', [r"'a'"])},
  'modules': {'out': {'@classname': ('string', 'tracked', 'PoolOutputModule'),
    'fileName': ('string', 'untracked', r'"x.root"'),
    'sets': ('VPSet', 'tracked', [{'label': ('string', 'tracked', r'"\\0#"')}, {}])}},
  'es_sources': {'Field@': {'@label': ('string', 'tracked', ''), '@classname': ('string', 'tracked', 'Field')}},
  'endpaths': {'e': 'out'}, 'schedule': 'e'}`;

async function templateOf(dictionary) {
  const { spec } = await read({}, INPUT + embedded(dictionary), {});
  return (await readJobConfig(spec.sandbox.configFile!, spec)).template.replace(/\s+/g, ' ');
}

test('the embedded dictionary becomes the configuration', async () => {
  const template = await templateOf(DICTIONARY);
  expect(template).toContain('untracked vstring fileNames = { {bulkflowInputs} }');
  expect(template).toContain(
    'module out = PoolOutputModule { untracked string fileName = "{jobName}-out.root" ' +
      'VPSet sets = { { string label = "\\0#" }, { } } } es_source = Field { } endpath e = { out } schedule = { e } }',
  );
});

test('a dictionary in CDATA keeps its bytes', async () => {
  const inStep = `<Configuration><![CDATA[${DICTIONARY.replace('\\0#', 'Zµ→&amp;')}]]></Configuration>`;
  const { spec } = await read({}, INPUT + inStep, {});
  const { template } = await readJobConfig(spec.sandbox.configFile!, spec);
  expect(Buffer.from(template, 'latin1').toString()).toContain('"Zµ→&amp;"');
});

test('refuses an empty configuration', () =>
  expect(readJobConfig(join(scratch({ 'a.cfg': '' }), 'a.cfg'), {})).rejects.toThrow('a.cfg: is empty'));

test('refuses a dictionary that is code, or whose jobs would all read the same files', async () => {
  await expect(templateOf("{'procname': open('x')}")).rejects.toThrow('Configuration cannot be read');
  await expect(read({}, embedded(DICTIONARY), { jobs: 2 })).rejects.toThrow('read the same');
});

test('any strings survive in a Python list', () =>
  fc.assert(
    fc.property(fc.array(fc.string()), (strings) => {
      expect(parsePythonLiteral(JSON.stringify(strings))).toEqual(strings);
    }),
    { seed: 1 },
  ));

import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { readCatalogueFile } from '../../src/formats/catalogue-file.js';
import { cfgFromDictionary } from '../../src/formats/cfg-dictionary.js';
import { readDraft } from '../../src/formats/draft.js';
import { readJobConfig } from '../../src/formats/job-config.js';
import { parseJobReport } from '../../src/formats/job-report.js';
import { readSiteConfig } from '../../src/formats/site-config.js';
import { readSiteMapFile } from '../../src/formats/site-map-file.js';
import { readStorageXml, readVolume, translate } from '../../src/formats/storage-rules.js';
import { readTable } from '../../src/formats/table.js';
import { RequestLayout } from '../../src/model/layout.js';
import { escapeTemplate, fillTemplate } from '../../src/model/placeholders.js';
import { parseRanges } from '../../src/model/ranges.js';
import { readResult } from '../../src/sandbox/results.js';
import * as glite from '../../src/schedulers/glite/parse.js';
import * as condor from '../../src/schedulers/htcondor/parse.js';
import * as slurm from '../../src/schedulers/slurm/parse.js';
import { newFolder, removeFolder, writeFiles } from '../support/folders.js';

const numRuns = Number(process.env.BULKFLOW_FUZZ_RUNS ?? 150);
const folder = newFolder();
afterAll(() => removeFolder(folder));

const ODD = [
  ...'{}[]()<>"\'\\,;:|=*&#$-.\n\r\t \0'.split(''),
  ...'__proto__ constructor toString {toString:,a} null [] {} -1 1e999 99999999999999999999 .. é \uFEFF \u2028'.split(
    ' ',
  ),
  '{toString: a}',
  'x'.repeat(300),
];

/** Drops, replaces, inserts and repeats whole words and signs, which reaches deeper than single bytes do. */
function mutationsOf(valid: string) {
  const words = valid.match(/\w+|[^]/g)!;
  const edit = fc.tuple(
    fc.noBias(fc.nat(words.length - 1)),
    fc.nat(3),
    fc.oneof(fc.constantFrom(...ODD), fc.constantFrom(...words)),
    fc.nat(2),
  );
  return fc
    .array(edit, { minLength: 1, maxLength: 4 })
    .map((edits) =>
      edits
        .reduce((text, [at, dropped, word, times]) => text.toSpliced(at, dropped, word.repeat(times)), words)
        .join(''),
    );
}

const inFile = (name, read) => (text) => {
  writeFileSync(join(folder, name), text);
  return read(join(folder, name));
};
const draft = (file, flags = {}) =>
  readDraft(file, { env: { BULKFLOW_HOME: folder }, directory: folder, flags });
const config = (file) => readJobConfig(file, { events: { total: 10, perJob: 5 } });

const ID = { job: 0, attempt: 1 };
const layout = new RequestLayout(folder, { name: 'a', key: 'b' });
const LEFT = { result: 'node T2_A\n0\ndone 1\nend\n', files: 'a/b\x00123 2\0\0\0', 'outputs/a/b': 'ab' };
mkdirSync(layout.attempt(ID), { recursive: true });
const leaving = (name) => (text) => {
  writeFiles(layout.attempt(ID), { ...LEFT, [name]: text });
  return readResult(layout, ID);
};

const AD =
  '[{"BulkflowKey":"k","ClusterId":1,"ProcId":0,"JobStatus":5,"EnteredCurrentStatus":1,"HoldReason":"memory"}]';
const NEVER = 'nothing';

/** A valid input, its reader, and the name of the error that it may throw. */
const PARSERS: Record<string, [string, (text: string) => unknown, string?]> = {
  spec: [
    'name: a\ncommand: [sh, "{x}"]\ngrid: {x: &v [1, 2], y: *v}\nproxy: no\nretryDelay: 10s\ntime: 1h\nmemory: 2GB\nfinalExitCodes: [3]\nenv: {A: b}\noutputs: [a/]\nstageOut: {destinations: [{url: a}]}\n',
    inFile('a.yaml', draft),
  ],
  WorkflowSpec: [
    '<WorkflowSpec><Parameter Name="WorkflowName">a</Parameter><Payload><PayloadNode Name="a" Type="CMSSW"><Application><Project Value="P"/><Executable Value="e"/><Version Value="v"/><Architecture Value="a"/></Application></PayloadNode></Payload></WorkflowSpec>',
    inFile('a.xml', (file) => draft(file, { jobs: 1, config: 'c' })),
  ],
  cfg: [
    'process A = { source = EmptySource { untracked uint32 firstRun = 1 } /* a */ service = RandomNumberGeneratorService { vuint32 seeds = {1, 2} }\nmodule out = PoolOutputModule { string fileName = "file:a.root" } # b\nreplace maxEvents.input = 5 }',
    inFile('a.cfg', config),
  ],
  pset: ['from a.b import process\nprocess.x = cms.int32({seed})\n', inFile('a.py', config)],
  'Python dictionary': [
    `{'procname': 'A', 'main_input': {'@classname': ('string', 'tracked', 'S'), 'f': ('vstring', 'untracked', ['\\'a\\''])}, 'paths': {'p': r"a"}}`,
    cfgFromDictionary,
    'Error',
  ],
  'job report': [
    '<FrameworkJobReport Status="Failed"><ExitCode Value="1"/><FrameworkError ExitStatus="8001" Type="T">a</FrameworkError><File><LFN>/a</LFN><Size>1</Size><Runs><Run ID="1"><LumiSection ID="2"/></Run></Runs></File></FrameworkJobReport>',
    (text) => expect(parseJobReport(text).failure?.detail ?? '').not.toMatch(SLIP),
    NEVER,
  ],
  table: ['A title\n\nmass;label\n1,5;"a;b"\n2;c\n', inFile('t.csv', readTable)],
  catalogue: ['file,size,events,storages\n/a,1,2,A B\n/b,3,4,"A"\n', inFile('c.csv', readCatalogueFile)],
  'JSON catalogue': [
    '["/a", {"lfn": "/b", "size": 1, "storages": ["A"], "parents": null}]',
    inFile('c.json', readCatalogueFile),
  ],
  'site map': [
    'A: [A_Disk]\nB: {storages: B_Disk, hosts: [se.b], constraint: "a&b"}\n',
    inFile('s.yaml', readSiteMapFile),
  ],
  'site configuration': [
    '<site-local-config><site name="A"><stage-out><method site="B" volume="v" protocol="p"/></stage-out></site></site-local-config>',
    inFile('site.xml', readSiteConfig),
  ],
  'storage.xml': [
    '<storage-mapping><lfn-to-pfn protocol="q" path-match="/+(.*)" result="/d/$1"/><lfn-to-pfn protocol="p" chain="q" path-match="(.*)" result="r:$1"/></storage-mapping>',
    inFile('storage.xml', async (file) => translate(await readStorageXml(file), 'p', '/a')),
  ],
  'storage.json': [
    '[{"site":"A","volume":"v","protocols":[{"protocol":"q","prefix":"/d"},{"protocol":"p","rules":[{"lfn":"(.*)","pfn":"r:$1","chain":"q"}]}]}]',
    inFile('volumes.json', async (file) =>
      translate((await readVolume(file, 'A', 'v'))?.rules ?? [], 'p', '/a'),
    ),
  ],
  ranges: [
    '3,7-12, 9 - 20',
    (text) =>
      expect(parseRanges(text, 100).filter((job, n, all) => job >= 100 || job <= all[n - 1]!)).toEqual([]),
  ],
  placeholders: [
    'a {job} {{job}} ${job} ${ {run}\n{job}',
    (text) => expect(fillTemplate(escapeTemplate(text), new Map([['job', '1']]))).toBe(text),
    NEVER,
  ],
  squeue: ['12_[0-3,7%2]|PENDING|Priority|bf-a\n12_4|CANCELLED by 0|0:0|bf-a\n', slurm.parseListing, NEVER],
  "Slurm's log": ['error: *** JOB 1 ON a CANCELLED AT 2020 DUE TO TIME LIMIT ***', slurm.failureInLog, NEVER],
  scontrol: [
    'MaxArraySize = 1001\nSchedulerParameters = max_array_tasks=10',
    slurm.parseMaxArraySize,
    'Error',
  ],
  condor_q: [AD, (text) => condor.parseAds(text).map((ad) => condor.judgeAd(ad, 0, 0)), 'Error'],
  "HTCondor's log": [
    '012 (1.000.000) 01/01 Job was held.\n\tmemory\n\tCode 34 Subcode 0',
    condor.parseEvent,
    NEVER,
  ],
  "gLite's registration": [
    '{"parent":"https://a:9000/b","children":{"Node_0":"c"}}\n',
    (text) => glite.parseRegistration(text, [0]),
    'Error',
  ],
  "gLite's status": [
    'Status info for the Job : https://a:9000/b\nCurrent Status:  Done (Success)\nDestination: a:1/b\n',
    (text) => [...glite.parseStatus(text).values()].map((job) => glite.statusOf(job, 0, 1)),
    NEVER,
  ],
  result: [LEFT.result, leaving('result'), NEVER],
  files: [LEFT.files, leaving('files'), NEVER],
};

/** The words of a TypeError or a RangeError that was caught and passed on as a message. */
const SLIP =
  /Cannot (read|convert|destructure)|is not (a function|iterable)|call stack|Invalid (array|string) length/;

test.each(Object.entries(PARSERS))(
  '%s: damaged input is read, or refused cleanly',
  { timeout: 90_000 + numRuns * 20 },
  async (_, [valid, read, allowed = 'InputError']) => {
    await read(valid);
    const property = fc.asyncProperty(mutationsOf(valid), async (text) => {
      const error: any = await Promise.resolve(text)
        .then(read)
        .then(
          () => undefined,
          (thrown) => thrown,
        );
      expect(error?.name === allowed ? undefined : error).toBeUndefined();
      expect(error?.message ?? '').not.toMatch(SLIP);
    });
    await fc.assert(property, { numRuns });
  },
);

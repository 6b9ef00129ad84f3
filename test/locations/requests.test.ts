import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startServices } from '../stand-ins/services/index.js';
import { writeFiles } from '../support/folders.js';
import { describeWith, samples } from '../support/real-parts.js';
import { sh, untilTouched, User } from '../support/user.js';

const note = (file) => `echo "{inputs} $BULKFLOW_SITE" >>"$OUTSIDE/${file}"`;

describe('with no service', () => {
  const user = new User({ BULKFLOW_LOCATION_INTERVAL: '500ms' });
  const reasonOf = async (name, job) => (await user.json('explain', name, String(job))).reason;
  writeFiles(user.home, { 'sites.yaml': 'A: A_Disk\nB: B_Disk\nC: C_Disk' });

  test('the example runs each job at a site that holds its files', async () => {
    await user.ok(
      'submit',
      fileURLToPath(new URL('../../examples/skim/skim.yaml', import.meta.url)),
      '--wait',
    );
    const outputs = (await user.json('jobs', 'skim')).map((job) => readFileSync(job.outputs[0].path, 'utf8'));
    expect(outputs.join('')).toMatch(
      /^T1_XX_Lake read \S+1.root \S+2.root\n\w+ read \S+3.root\nT[23]\w+ read \S+4.root \S+5.root\n$/,
    );
  });

  test('plain files need no sites, and a signal that comes before the first block is not lost', async () => {
    const spec = {
      name: 'plain',
      command: ['cat', '{inputs}'],
      input: { files: 'data/*.txt' },
      filesPerJob: 2,
      bulkSize: 2,
      release: 'manual',
    };
    await user.ok('submit', user.spec(spec, { 'data/a b.txt': '1', 'data/b.txt': '2', 'data/c.txt': '3' }));
    await user.ok('resources-available', 'plain');
    await user.ok('wait', 'plain');
    expect([await user.ok('logs', 'plain', '0'), await user.ok('logs', 'plain', '1')]).toEqual(['12', '3']);
  });

  test('unplaceable work says why, blocks nothing, and starts when a replica appears', async () => {
    const catalogue = (...storages) => ({
      'c.csv': `file,storages\n${storages.map((at, n) => `/f${n},${at}`).join('\n')}`,
    });
    const spec = {
      name: 'stuck',
      command: sh(note('stuck')),
      input: { catalogue: 'c.csv' },
      siteBlacklist: 'C',
      maxQueued: 1,
    };
    await user.ok('submit', user.spec(spec, catalogue('A_Tape', 'Z', '', 'C_Disk', 'B_Disk')));
    await expect.poll(() => user.counts('stuck')).toMatchObject({ succeeded: 1, waiting: 4 });
    expect((await Promise.all([0, 1, 2, 3].map((job) => reasonOf('stuck', job)))).join('\n')).toMatch(
      /tape only.*\n.*Z is not in the site map\n.*nowhere\n.*siteBlacklist/,
    );
    expect(await user.notes('stuck')).toMatch(/1 of its jobs cannot be placed: .*tape only/);

    writeFiles(user.folder, catalogue('A_Disk', 'A_Disk', 'B_Disk', 'B_Disk', ''));
    await user.ok('wait', 'stuck');
    expect(user.lines('stuck')).toEqual(['/f0 A', '/f1 A', '/f2 B', '/f3 B', '/f4 B']);
  });

  test('a failed job keeps its files and their last known sites, and waits while those are down', async () => {
    const command = sh(note('acdc'), untilTouched('acdc.go'), '[ {attempt} = 2 ]');
    await user.ok(
      'submit',
      user.spec(
        { name: 'acdc', command, input: { catalogue: 'd.csv' } },
        { 'd.csv': 'file,storages\n/f,A_Disk B_Disk' },
      ),
    );
    await expect.poll(() => user.lines('acdc')).toEqual(['/f A']);
    writeFiles(user.folder, { 'd.csv': 'file,storages\n/f,C_Disk' });
    for (const site of 'AB') await user.ok('sites', 'set', site, '--state', 'down');
    user.touch('acdc.go');
    await expect.poll(() => reasonOf('acdc', 0)).toBe('A is down, B is down');
    await user.ok('sites', 'set', 'B', '--state', 'normal');
    await user.ok('wait', 'acdc');
    expect((await user.json('jobs', 'acdc'))[0].attempts.map(({ site }) => site)).toEqual(['A', 'B']);
  });

  test('Monte Carlo follows its site lists and the threshold, and leaves a site that is aborted', async () => {
    await user.ok('sites', 'set', 'C', '--max-jobs', '2');
    await user.ok('sites', 'set', 'B', '--state', 'draining');
    const command = sh(`[ "$BULKFLOW_SITE" = B ] || ${untilTouched('never')}`);
    await user.ok(
      'submit',
      user.spec({ name: 'mc', command, jobs: 5, bulkSize: 5, slots: 5, siteWhitelist: 'B, C' }),
    );
    await expect.poll(() => user.counts('mc')).toMatchObject({ running: 2, waiting: 3 });
    expect(await reasonOf('mc', 4)).toBe('B is draining, C is full (2 of 2 jobs)');
    await user.ok('sites', 'set', 'C', '--state', 'aborted');
    await user.ok('sites', 'set', 'B', '--state', 'auto');
    await user.ok('wait', 'mc');
    expect(await user.causes('mc')).toEqual([
      ['cancelled', null],
      ['cancelled', null],
      [null],
      [null],
      [null],
    ]);
  });
});

describeWith('the recorded dataset of 58 blocks', samples, (folder) => {
  const user = new User({ BULKFLOW_LOCATION_INTERVAL: '1s' });
  const recorded = (name, api) =>
    JSON.parse(readFileSync(join(folder, `dbs/${name}.json`), 'utf8')).filter((call) => call.api === api);

  test('runs to its end after a failed look-up, each file once, at a site that holds it and its parents', async () => {
    const services = await startServices({ samples: folder, tls: true });
    onTestFinished(() => services.close());
    Object.assign(user.env, services.env, { BULKFLOW_RUCIO_URL: '', BULKFLOW_SITEDB_URL: '' });

    // Where these blocks were is not on record, so the replicas are made up.
    const holders = [
      ['T1_US_FNAL_Disk', 'T1_US_FNAL'],
      ['T2_KR_KNU', 'T3_KR_KNU'],
      ['T2_CH_CERNBOX', 'T2_CH_CERN'],
    ];
    const expected: string[] = [];
    for (const [n, { params, reply }] of recorded('cosmics-reco', 'fileArray').entries()) {
      const [node, site] = holders[n % 3]!;
      services.setReplicas(params.block_name, [node, 'T2_DE_DESY', 'T1_IT_CNAF_MSS']);
      const parents = recorded('cosmics-reco', 'blockparents').find(
        (call) => call.params.block_name === params.block_name,
      );
      services.setReplicas(parents.reply[0].parent_block_name, [
        node,
        { node: 'T2_DE_DESY', complete: false },
      ]);
      expected.push(...reply.map((file) => `${file.logical_file_name} ${site}`));
    }

    services.fail(/blockreplicas/, 'error-200', Infinity);
    const input = { dataset: '/Cosmics/ComissioningHI-PromptReco-v1/RECO', parents: true };
    const command = [...sh(note('read'), 'printf "%s\\n" "$@" >>"$OUTSIDE/parents"'), 'sh', '{parents}'];
    await user.ok(
      'submit',
      user.spec({ name: 'cosmics', command, input, bulkSize: 50, jobWorkflows: 'failed' }),
    );
    await expect
      .poll(() => user.notes('cosmics'))
      .toMatch(/108 of its jobs cannot be placed: the look-up failed: PhEDEx/);
    services.heal();
    await user.ok('wait', 'cosmics');

    expect(expected).toHaveLength(108);
    expect(user.lines('read')).toEqual(expected.toSorted());
    expect(new Set(user.lines('parents')).size).toBe(141);
    expect(await user.json('locate', input.dataset)).toHaveLength(58);
  });
});

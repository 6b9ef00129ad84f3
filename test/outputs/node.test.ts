import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { deflateSync } from 'node:zlib';
import getPort from 'get-port';
import { describe, expect, test } from 'vitest';
import { findFiles, scratch } from '../support/folders.js';
import { bulkOnNode, runOnNode } from '../support/node.js';
import { describeWith, program, samples } from '../support/real-parts.js';
import { sh } from '../support/user.js';
import { startXrootd } from '../support/xrootd.js';

// The checksums of these nine bytes are well known.
const WRITE = { command: sh('printf Wikipedia >a.root'), outputs: '*.root' };
const FILE = { path: 'a.root', size: 9, adler32: '11e60398' };
const staging = (...destinations) => ({ ...WRITE, stageOut: { destinations, retryDelay: 0 } });
const contents = (folder) => findFiles(folder, /./).map((file) => readFileSync(file, 'utf8'));

describe('stage-out with cp', () => {
  test('falls back in order, records who took the file, and gives each attempt a name of its own', async () => {
    const store = scratch();
    const { run } = await bulkOnNode({
      jobs: 1,
      ...staging({ url: '/dev/null/full', storage: 'A' }, { url: store, storage: 'B' }),
    });
    const [first, second] = [await run(0, 1), await run(0, 2)];
    expect(first.outputs).toMatchObject([
      { ...FILE, storage: 'B', address: `${store}/demo.key/0/000/0/attempt-1/a.root` },
    ]);
    expect(findFiles(store, /./).toSorted()).toEqual(
      [first, second].map(({ outputs }) => outputs[0]!.address),
    );
    expect(findFiles(first.folder, /root$/)).toEqual([]);
  });

  test('a damaged copy never gets its name, and a failed attempt leaves none of its files', async () => {
    const store = scratch();
    const cp = '#!/bin/sh\ncase $1 in *b.root) printf Wikipedib >"$2";; *) exec /bin/cp "$@";; esac';
    const input = {
      ...staging(store),
      command: sh('printf Wikipedia | tee a.root >b.root'),
      sandbox: 'bin',
      setup: 'PATH=$PWD/bin:$PATH',
    };
    expect(await runOnNode(input, { 'bin/cp': cp })).toMatchObject({
      failure: { cause: 'stage-out' },
      outputs: [],
    });
    expect(contents(store)).toEqual([]);
  });

  test('the checksum needs no grid tool', async () => {
    const tools =
      'mkdir bin; for t in sh awk od cksum cp mv mkdir rm; do ln -s "$(command -v $t)" bin; done; PATH=$PWD/bin';
    const command = sh('awk "BEGIN { for (i = 0; i < 3000; i++) print i * i }" >a.root');
    const bytes = Buffer.from(Array.from({ length: 3000 }, (_, i) => `${i * i}\n`).join(''));
    expect((await runOnNode({ ...staging(scratch()), command, setup: tools })).outputs).toMatchObject([
      { adler32: deflateSync(bytes).subarray(-4).toString('hex') },
    ]);
  });

  test("follows the site's configuration, in both styles", async () => {
    const store = scratch();
    const escaped = JSON.stringify(`${store}/new`);
    const files = {
      'conf/T2_XX_New/JobConfig/site-local-config.xml':
        '<site-local-config><site name="T2_XX_New"><stage-out><method volume="v" protocol="file" command="cp"/></stage-out></site></site-local-config>',
      'conf/T2_XX_New/storage.json': `[{"site": "T2_XX_New", "volume": "v", "rse": "New_Disk", "protocols": [{"protocol": "file", "prefix": ${escaped}}]}]`,
      'conf/T2_XX_Old/JobConfig/site-local-config.xml': `<site-local-config><site name="T2_XX_Old">
        <local-stage-out><command value="cp"/><phedex-node value="Old_Disk"/><catalog url="trivialcatalog_file:/x/storage.xml?protocol=p"/></local-stage-out>
        <fallback-stage-out><command value="cp"/><phedex-node value="Spare_Disk"/><lfn-prefix value="${store}/spare"/></fallback-stage-out></site></site-local-config>`,
      'conf/T2_XX_Old/PhEDEx/storage.xml':
        '<storage-mapping><lfn-to-pfn protocol="p" path-match="/+(.*)" result="/dev/null/$1"/></storage-mapping>',
    };
    const at = async (env) =>
      (
        await runOnNode(
          {
            ...WRITE,
            env,
            sandbox: 'conf',
            stageOut: { siteConfig: 'conf', lfnBase: '/store/user/me', retryDelay: 0 },
          },
          files,
        )
      ).outputs;
    const lfn = '/store/user/me/demo.key/0/000/0/attempt-1/a.root';
    expect(await at({ SITECONFIG_PATH: 'conf/T2_XX_New' })).toMatchObject([
      { lfn, storage: 'New_Disk', address: `${store}/new${lfn}` },
    ]);
    expect(await at({ SITECONFIG_PATH: 'conf/T2_XX_Old' })).toMatchObject([
      { lfn, storage: 'Spare_Disk', address: `${store}/spare${lfn}` },
    ]);
  });
});

describeWith('stage-out to a real XRootD server', program('xrootd') && program('xrdcp'), () => {
  test.each([true, false])(
    'with xrdcp, past a server that is down (the server gives checksums: %s)',
    async (checksums) => {
      const { url, root } = await startXrootd({ checksums });
      const down = `root://127.0.0.1:${await getPort()}//data`;
      const result = await runOnNode({ ...staging(down, `${url}//data`), env: { XRD_CONNECTIONRETRY: '1' } });
      expect(result.failure ? result.stderr : result.outputs).toMatchObject([
        { ...FILE, address: `${url}//data/demo.key/0/000/0/attempt-1/a.root` },
      ]);
      expect(findFiles(root, /./)).toEqual([`${root}/data/demo.key/0/000/0/attempt-1/a.root`]);
    },
  );

  test('a damaged upload is removed', async () => {
    const { url, root } = await startXrootd();
    const xrdcp = `#!/bin/sh\nprintf Wikipedib >other; for last; do :; done; exec ${program('xrdcp')} -s -f -p other "$last"`;
    const result = await runOnNode(
      { ...staging(url), sandbox: 'bin', setup: 'PATH=$PWD/bin:$PATH' },
      { 'bin/xrdcp': xrdcp },
    );
    expect(result.failure?.cause).toBe('stage-out');
    expect(contents(root)).toEqual([]);
  });

  describeWith('with gfal-copy', program('gfal-copy'), () => {
    test('where the site asks for it', async () => {
      const { url, root } = await startXrootd();
      const config = `<site-local-config><site name="T2_XX_A"><fallback-stage-out><command value="gfal2"/><phedex-node value="A"/><lfn-prefix value="${url}/"/></fallback-stage-out></site></site-local-config>`;
      const stageOut = { siteConfig: 'site-local-config.xml', lfnBase: '/store/x', retryDelay: 0 };
      const result = await runOnNode(
        { ...WRITE, stageOut, env: { GFAL_PYTHONBIN: '/usr/bin/python3' } },
        { 'site-local-config.xml': config },
      );
      expect(result.failure ? result.stderr : result.outputs).toMatchObject([FILE]);
      expect(result.stderr).toMatch(/Copying/);
      expect(contents(root)).toEqual(['Wikipedia']);
    });
  });
});

describeWith('a job that leaves a real report', samples, (folder) => {
  const leaving = (report, line = 'true', input = {}) =>
    runOnNode(
      { command: sh(`cp report FrameworkJobReport.xml; ${line}`), sandbox: 'report', ...input },
      { report: readFileSync(join(folder, 'job-reports', `${report}.xml`)) },
    );

  test.each([
    ['SkimFailure', 'true', 8020],
    ['SkimFailure', 'exit 84', 8020],
    ['EmptyJobReport', 'true', 50115],
    ['CMSSWFailReport2', 'true', 50115],
    ['CMSSWProcessingReport', 'exit 3', 3],
    ['CMSSWFailReport2', 'kill -9 $$', 137],
  ])('%s, then %s, fails with %i', async (report, line, exitCode) => {
    expect(await leaving(report, line)).toMatchObject({
      exitCode,
      failure: { cause: exitCode > 255 ? 'report' : 'exit-code' },
    });
  });

  test('has its events and parents recorded, and its skipped files', async () => {
    const { outputs } = await leaving('CMSSWProcessingReport', 'touch outputRECORECO.root', {
      outputs: '*.root',
    });
    expect(outputs).toMatchObject([{ events: 2, parents: [expect.stringMatching(/^\/store\//)] }]);
    expect(await leaving('CMSSWSkippedAll')).toMatchObject({ failure: undefined, skipped: { length: 2 } });
  });

  test('is not judged by one that came in its sandbox', async () => {
    expect(
      (await runOnNode({ command: ['true'], sandbox: '*.xml' }, { 'FrameworkJobReport.xml': '' })).failure,
    ).toBeUndefined();
  });
});

describe('jobs that share a slot', () => {
  test('each get a fresh sandbox, and leave no working folder', async () => {
    const command = sh(
      'cat data/a .hidden; ls',
      'echo changed | tee data/a .hidden litter >/dev/null',
      '[ {job} != 0 ] || exec sleep 5',
    );
    const { runSlot, layout } = await bulkOnNode(
      { jobs: 3, command, sandbox: ['data', '.hidden'], time: '1s' },
      { 'data/a': 'a', '.hidden': 'h' },
    );
    const results = await runSlot([0, 1, 2]);
    expect(results.map(({ stdout, failure }) => [stdout, failure?.cause])).toEqual([
      ['ahdata\n', 'timeout'],
      ['ahdata\n', undefined],
      ['ahdata\n', undefined],
    ]);
    expect(findFiles(layout.root, /^(a|litter|job\.sh)$/)).toEqual([]);
  });

  test('withdraw only their own files when their stage-out fails', async () => {
    const store = scratch();
    const cp = '#!/bin/sh\ncase $1 in *1.root) exit 1;; *) exec /bin/cp "$@";; esac';
    const input = {
      ...staging(store),
      jobs: 2,
      command: sh('echo {job} | tee 0.root >{job}.root'),
      sandbox: 'bin',
      setup: 'PATH=$PWD/bin:$PATH',
    };
    const results = await (await bulkOnNode(input, { 'bin/cp': cp })).runSlot([0, 1]);
    expect(results.map(({ failure }) => failure?.cause)).toEqual([undefined, 'stage-out']);
    expect(contents(store)).toEqual(['0\n']);
  });
});

import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, statSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Header } from 'tar';
import { describe, expect, test } from 'vitest';
import { attemptFolder, RequestLayout } from '../../src/model/layout.js';
import { unpackResults } from '../../src/sandbox/archive.js';
import { clearMarker, readInbox, readResult } from '../../src/sandbox/results.js';
import { Tail } from '../../src/schedulers/common.js';
import { readEnd } from '../../src/system/job-files.js';
import { findFiles, scratch, writeFiles, type Files } from '../support/folders.js';

const ID = { job: 1, attempt: 1 };
const OWN = attemptFolder(ID);
const REPORT = 'FrameworkJobReport.xml';
const result = (stage, status = 0) => `node \n${status}\n${stage}\nend\n`;
const listing = (path) => `${path}\x001 6\0\0\0`;

function attempt(files: Files = {}) {
  const home = scratch({ secret: 'secret' });
  const layout = new RequestLayout(home, { name: 'a', key: 'b' });
  const folder = layout.attempt(ID);
  mkdirSync(folder, { recursive: true });
  writeFiles(folder, files);
  return { home, layout, folder, read: () => readResult(layout, ID) };
}

const ODD_FILES = {
  'a pipe': (path) => execFileSync('mkfifo', [path]),
  'a folder': (path) => mkdirSync(path),
  'a link to an endless device': (path) => symlinkSync('/dev/zero', path),
  'a link to itself': (path) => symlinkSync(path, path),
  '5 GiB': (path) => (writeFileSync(path, ''), truncateSync(path, 5 * 2 ** 30)),
};

describe.each(Object.entries(ODD_FILES))('%s', (_, leave) => {
  test.each([
    ['result', {}, /its result is/],
    ['files', { result: result('done 1') }, /its list of outputs is/],
    [REPORT, { result: result('done 0 10') }, /the job report is unreadable/],
    [REPORT, { result: result('command', 1) }, /the job report is unreadable/],
  ])('in the place of %s fails the job', async (name, files, detail) => {
    const { folder, read } = attempt(files);
    leave(join(folder, name));
    expect((await read())?.failure?.detail).toMatch(detail);
  });

  test("in the place of a scheduler's log is passed over", async () => {
    const { folder } = attempt();
    const file = join(folder, 'log');
    leave(file);
    expect((await readEnd(file, 1000)).length).toBeLessThanOrEqual(1000);
    expect(await new Tail(file, '\n').read()).toEqual([]);
  });
});

test('a log is followed past a record that is too long', async () => {
  const tail = new Tail(join(scratch({ log: `${'x'.repeat(20)}\n7\n` }), 'log'), '\n', 10);
  expect([await tail.read(), await tail.read(), await tail.read()]).toEqual([[], [], ['', '7']]);
});

test.each(['../../../../../../../../secret', '/etc/hostname', 'link', 'folder/secret', 'x'.repeat(5000)])(
  'an output cannot be named outside its folder: %#',
  async (path) => {
    const { home, folder, read } = attempt({
      result: result('done 1'),
      files: listing(path),
      'outputs/a': '',
    });
    symlinkSync(join(home, 'secret'), join(folder, 'outputs/link'));
    symlinkSync(home, join(folder, 'outputs/folder'));
    expect(await read()).toMatchObject({
      outputs: [],
      failure: { detail: expect.stringMatching(/outside/) },
    });
  },
);

test.each([
  ['<ExitCode Value="999999999999"/>', 50116],
  [`<File><LFN>${'x'.repeat(70_000)}</LFN></File>`, 50115],
  ['<File/>'.repeat(500_001), 50115],
  ['<a>'.repeat(100_000), 50115],
])('a report cannot give the ledger more than it holds: %#', async (body, exitCode) => {
  const report = `<FrameworkJobReport>${body}</FrameworkJobReport>`;
  const { read } = attempt({ result: result(`done 0 ${report.length}`), [REPORT]: report });
  expect(await read()).toMatchObject({ exitCode, failure: { cause: 'report' } });
});

test('odd entries in the inbox do not stop it being emptied', async () => {
  const { layout } = attempt();
  writeFiles(layout.inbox, { '1.1.ended/x': '', '007.1.started': '', [`${'9'.repeat(200)}.1.started`]: '' });
  const markers = await readInbox(layout);
  expect(markers).toEqual([{ ...ID, event: 'ended' }]);
  await clearMarker(layout, markers[0]!);
  expect(await readInbox(layout)).toEqual([]);
});

describe('an archive', () => {
  function archiveOf(...entries) {
    const blocks = entries.map((entry) => {
      const header = new Header({ type: 'File', size: 0, mode: 0o644, mtime: new Date(), ...entry });
      header.encode();
      return header.block!;
    });
    return Buffer.concat([...blocks, Buffer.alloc(1024)]);
  }
  const unpack = (layout, bytes) => unpackResults(layout, join(scratch({ tar: bytes }), 'tar'), [ID]);

  test('writes and links nothing outside its attempt', async () => {
    const { home, layout, folder } = attempt();
    const bytes = archiveOf(
      { path: '../../secret' },
      { path: join(home, 'secret') },
      { path: `${OWN}/${'../'.repeat(7)}secret` },
      { path: `${OWN}/soft`, type: 'SymbolicLink', linkpath: home },
      { path: `${OWN}/soft/secret` },
      { path: `${OWN}/hard`, type: 'Link', linkpath: '../../secret' },
      { path: `${OWN}/harder`, type: 'Link', linkpath: `${OWN}/${'../'.repeat(7)}secret` },
      { path: `${OWN}/pipe`, type: 'FIFO' },
      { path: `${OWN}/program`, mode: 0o4100 },
    );
    expect(await unpack(layout, bytes)).toBe(true);
    const written = [join(folder, 'program'), join(folder, 'soft/secret'), join(home, 'secret')];
    expect(findFiles(home, /./).toSorted()).toEqual(written);
    expect(readFileSync(join(home, 'secret'), 'utf8')).toBe('secret');
    expect(statSync(written[0]!).mode & 0o7700).toBe(0o700);
  });

  test('that is a pipe counts as damaged', async () => {
    const { folder, layout } = attempt();
    ODD_FILES['a pipe'](join(folder, 'tar'));
    expect(await unpackResults(layout, join(folder, 'tar'), [ID])).toBe(false);
  });

  test.each([
    ['is compressed', gzipSync(archiveOf({ path: `${OWN}/result` }))],
    ['links to nothing', archiveOf({ path: `${OWN}/a`, type: 'Link', linkpath: `${OWN}/b` })],
    ['has a file over a folder', archiveOf({ path: `${OWN}/a/b` }, { path: `${OWN}/a` })],
  ])('that %s counts as damaged, not as an error to try again', async (_, bytes) => {
    expect(await unpack(attempt().layout, bytes)).toBe(false);
  });
});

import { chmodSync, mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import getPort from 'get-port';
import { expect, onTestFinished } from 'vitest';
import { removeFolder } from './folders.js';

/** A real XRootD server for the current test, which admits only this machine. */
export async function startXrootd({ checksums = true } = {}) {
  const home = mkdtempSync(join(tmpdir(), 'bulkflow-xrootd-'));
  const root = join(home, 'root');
  mkdirSync(root);
  for (const folder of [home, root]) chmodSync(folder, 0o777);
  const port = await getPort();
  const settings = [
    `xrd.port ${port}`,
    'xrd.allow host localhost',
    'all.export /',
    `oss.localroot ${root}`,
    `all.adminpath ${home}`,
    `all.pidpath ${home}`,
  ];
  writeFileSync(
    join(home, 'config'),
    [...settings, ...(checksums ? ['xrootd.chksum adler32'] : []), ''].join('\n'),
  );
  // It refuses to run as root.
  const server = execa(
    'xrootd',
    ['-c', join(home, 'config'), ...(process.getuid?.() === 0 ? ['-R', 'nobody'] : [])],
    { reject: false, cwd: home },
  );
  let log = '';
  server.stderr.on('data', (text) => (log += text));
  onTestFinished(async () => {
    server.kill('SIGKILL');
    await server;
    removeFolder(home);
  });
  await expect.poll(() => log, { timeout: 10_000 }).toMatch(/xrootd \S+ initialization completed/);
  return { url: `root://127.0.0.1:${port}`, root };
}

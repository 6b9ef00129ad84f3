import { mkdir, stat, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { create } from 'tar';
import { CONFIG_ENCODING } from '../formats/job-config.js';
import type { RequestLayout } from '../model/layout.js';
import { publish, remove } from '../system/files.js';
import type { Inspected } from './inspect.js';
import { OWN_FOLDER } from './node-scripts.js';

export function snapshotFile(layout: RequestLayout): string {
  return join(layout.snapshot, 'sandbox.tar.gz');
}

/** Compresses the user's files once for the whole request. Later edits to them reach no job. */
export async function writeSnapshot(
  layout: RequestLayout,
  { spec, entries, config }: Inspected,
): Promise<void> {
  // A tree of links gives each file the name that it has on the node.
  const staging = join(layout.snapshot, 'staging');
  await mkdir(join(staging, OWN_FOLDER), { recursive: true });
  for (const { name, source, isFolder } of entries) {
    await mkdir(join(staging, isFolder ? name : dirname(name)), { recursive: true });
    if (!isFolder) await symlink(source, join(staging, name));
  }
  if (config && spec.config) {
    const path = join(staging, spec.config.path);
    const { mode } = await stat(config.source);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, config.template, { encoding: CONFIG_ENCODING, mode, flag: 'wx' });
  }
  await publish(snapshotFile(layout), (file) =>
    create({ file, cwd: staging, gzip: true, follow: true, portable: true, strict: true }, ['.']),
  );
  await remove(staging);
}

import { mkdir, mkdtemp, stat, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { create } from 'tar';
import { CONFIG_ENCODING } from '../formats/job-config.js';
import { RequestLayout } from '../model/layout.js';
import { publish, remove } from '../system/files.js';
import type { Inspected } from './inspect.js';
import { OWN_FOLDER } from './node-scripts.js';
import { saveRows } from './rows.js';

export function snapshotFile(layout: RequestLayout): string {
  return join(layout.snapshot, 'sandbox.tar.gz');
}

/** Compresses the user's files once for the whole request. Later edits to them reach no job. */
export async function writeSnapshot(
  layout: RequestLayout,
  { spec, entries, config, rows = [] }: Inspected,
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
  await saveRows(layout, rows);
}

/** The node's scripts and the largest manifest travel with the snapshot. */
const OWN_FILES_BYTES = 100_000;
const LARGEST_FILES_SHOWN = 5;

/** Why the sandbox is too large for a scheduler, if it is. Only one that might be is compressed to find out. */
export async function sandboxSizeProblem(
  inspected: Inspected,
  limitBytes: number,
): Promise<string | undefined> {
  const { entries, config } = inspected;
  const rawBytes = entries.reduce((sum, entry) => sum + entry.size + 1024, config?.template.length ?? 0);
  if (rawBytes * 1.01 + OWN_FILES_BYTES <= limitBytes) return undefined;

  const scratch = await mkdtemp(join(tmpdir(), 'bulkflow-'));
  const layout = new RequestLayout(scratch, { name: inspected.spec.name, key: 'trial' });
  const { size } = await writeSnapshot(layout, inspected)
    .then(() => stat(snapshotFile(layout)))
    .finally(() => remove(scratch));
  if (size + OWN_FILES_BYTES <= limitBytes) return undefined;
  const largest = entries.toSorted((a, b) => b.size - a.size).slice(0, LARGEST_FILES_SHOWN);
  return [
    `with bulkflow's own files it is ${size + OWN_FILES_BYTES} bytes compressed, over the scheduler's limit of ${limitBytes}. Its largest files:`,
    ...largest.map((entry) => `  ${entry.size} ${entry.name}`),
  ].join('\n');
}

import { readFile, stat, writeFile } from 'node:fs/promises';
import { gzipSync } from 'node:zlib';
import { Header } from 'tar';
import { psetEnding } from '../formats/pset.js';
import type { RequestLayout } from '../model/layout.js';
import type { RequestSpec } from '../model/spec.js';
import type { JobInput } from '../model/splitting.js';
import { publish } from '../system/files.js';
import {
  renderDestinations,
  renderEvents,
  renderJobSpec,
  renderMembers,
  renderRows,
  renderSetup,
} from './jobspec.js';
import { nodeScript, OWN_FOLDER } from './node-scripts.js';
import { readRows } from './rows.js';

const TAR_BLOCK_BYTES = 512;

/** Thousands of bulks may be open, and a copy of a larger snapshot in each would fill the disk. */
export const LARGEST_JOINED_BYTES = 2 ** 20;

/** The request's snapshot, if it is too large to be part of a tarball. It then goes to the node beside it. */
export async function separateSandbox(layout: RequestLayout, spec: RequestSpec): Promise<string | undefined> {
  const snapshot = layout.sandbox(spec.sandboxVersion);
  return (await stat(snapshot)).size > LARGEST_JOINED_BYTES ? snapshot : undefined;
}

/**
 * Writes the one tarball that a bulk's jobs share. Gzip streams can be joined, so it is a few small files
 * followed by the request's snapshot as it is, unless that goes separately.
 */
export async function buildTarball(
  layout: RequestLayout,
  spec: RequestSpec,
  { bulk, jobs }: { readonly bulk: number; readonly jobs: readonly number[] },
  inputs: ReadonlyMap<number, JobInput> = new Map(),
): Promise<void> {
  const rows = spec.columns && (await readRows(layout, jobs));
  const files = {
    ...(spec.columns && {
      'members.sh': renderRows(
        spec.columns,
        jobs.map((job) => rows?.get(job)),
      ),
    }),
    'jobspec.sh': renderJobSpec(spec, jobs[0] ?? 0),
    ...(spec.input && { 'members.sh': renderMembers(spec, jobs, inputs) }),
    ...(spec.events?.earlierTotals && { 'members.sh': renderEvents(spec, jobs) }),
    'setup.sh': renderSetup(spec),
    'updateConfig.sh': await nodeScript('updateConfig.sh'),
    'outputs.sh': await nodeScript('outputs.sh'),
    ...(spec.stageOut && {
      'stageOut.sh':
        renderDestinations(spec.stageOut, layout.stagedFolder(spec.stageOut)) +
        (await nodeScript('stageOut.sh')),
    }),
    'job.sh': await nodeScript('job.sh'),
    ...(spec.config?.language === 'pset' && { 'pset-ending.py': psetEnding(spec) }),
  };
  const entries = Object.entries(files).flatMap(([name, text]) => tarEntry(`${OWN_FOLDER}/${name}`, text));
  const rest = (await separateSandbox(layout, spec))
    ? gzipSync(Buffer.alloc(2 * TAR_BLOCK_BYTES))
    : await readFile(layout.sandbox(spec.sandboxVersion));
  await publish(layout.tarball(bulk, spec.sandboxVersion), (file) =>
    writeFile(file, Buffer.concat([gzipSync(Buffer.concat(entries)), rest])),
  );
}

/** An entry without the end-of-archive mark, which comes with the snapshot or in its place. */
function tarEntry(path: string, text: string): Buffer[] {
  const body = Buffer.from(text);
  const header = Buffer.alloc(TAR_BLOCK_BYTES);
  new Header({
    path,
    type: 'File',
    mode: 0o644,
    uid: 0,
    gid: 0,
    size: body.length,
    mtime: new Date(1e12),
  }).encode(header);
  return [header, body, Buffer.alloc((TAR_BLOCK_BYTES - (body.length % TAR_BLOCK_BYTES)) % TAR_BLOCK_BYTES)];
}

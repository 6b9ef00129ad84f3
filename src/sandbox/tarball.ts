import { createReadStream, createWriteStream } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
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
const COPY_CHUNK_BYTES = 4 * 2 ** 20;

/**
 * Writes the one tarball that a bulk's jobs share. Gzip streams can be joined, so it is a few small files
 * followed by the request's snapshot as it is: nothing large is compressed again.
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
  await publish(layout.tarball(bulk, spec.sandboxVersion), async (file) => {
    await writeFile(file, gzipSync(Buffer.concat(entries)));
    await pipeline(
      createReadStream(layout.sandbox(spec.sandboxVersion), { highWaterMark: COPY_CHUNK_BYTES }),
      createWriteStream(file, { flags: 'a' }),
    );
  });
}

/** An entry without the end-of-archive mark, which the snapshot brings. */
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

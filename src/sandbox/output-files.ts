/** Reads the list of files that `outputs.sh` kept, and joins it with the job's report. */
import { realpath } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { JobReport } from '../formats/job-report.js';
import { chunks } from '../model/collections.js';
import type { RequestLayout } from '../model/layout.js';
import { MAX_PATH_LENGTH } from '../model/limits.js';
import type { StageOut } from '../model/spec.js';
import type { AttemptId, OutputFile } from '../model/states.js';
import { entryAt, readWhole, UnusableFile } from '../system/job-files.js';

const FIELDS_PER_FILE = 4;
const MAX_LIST_BYTES = 8 * 2 ** 20;
const MAX_OUTPUTS = 100_000;

const LEADS_OUTSIDE = 'refused, since a name in it leads outside its folder';

function staysInside(path: string): boolean {
  return path.length <= MAX_PATH_LENGTH && /^[^/]/.test(path) && !path.split('/').includes('..');
}

/** Gives nothing until all `count` files show at their full size, which a shared file system may delay. */
export async function readOutputFiles(
  layout: RequestLayout,
  id: AttemptId,
  count: number,
  stageOut: StageOut | undefined,
): Promise<OutputFile[] | undefined> {
  if (count === 0) return [];
  if (count > MAX_OUTPUTS) throw new UnusableFile(`longer than the limit of ${MAX_OUTPUTS} files`);
  const list = await readWhole(join(layout.attempt(id), 'files'), MAX_LIST_BYTES);
  if (!list) return undefined;
  const fields = list.bytes
    .toString()
    .split('\0', FIELDS_PER_FILE * (MAX_OUTPUTS + 1) + 1)
    .slice(0, -1);
  const folder = join(await realpath(layout.attempt(id)), 'outputs');
  const files: OutputFile[] = [];
  for (const [path = '', sum = '', adler32 = '', takenBy = ''] of chunks(fields, FIELDS_PER_FILE)) {
    const [, cksum, size] = /^(?:(\d{1,10})|-)\s+(\d{1,15})\s*$/.exec(sum) ?? [];
    if (size === undefined) return undefined;
    if (!staysInside(path)) throw new UnusableFile(LEADS_OUTSIDE);
    const file = { path, cksum, size: Number(size) };
    // The node says only which destination took the file. Its address follows from the spec.
    const destination = takenBy === '' ? undefined : stageOut?.destinations[Number(takenBy)];
    if (stageOut && destination) {
      const name = layout.stagedName(stageOut, id, path);
      const { prefix, suffix, storage } = destination;
      files.push({
        ...file,
        storage,
        adler32: adler32.padStart(8, '0'),
        address: prefix + name + suffix,
        lfn: stageOut.lfnBase && `${stageOut.lfnBase}/${name}`,
      });
    } else {
      const place = join(folder, path);
      const stats = await entryAt(place);
      if (stats && (stats.isSymbolicLink() || (await realpath(place)) !== place))
        throw new UnusableFile(LEADS_OUTSIDE);
      if (!stats?.isFile() || stats.size !== file.size) return undefined;
      files.push(file);
    }
  }
  return files.length === count ? files.toSorted((a, b) => (a.path < b.path ? -1 : 1)) : undefined;
}

/** A report adds events and parents to the declared outputs, and names the files that the job stored by itself. */
export function withReport(files: readonly OutputFile[], report: JobReport): OutputFile[] {
  const nameOf = (pfn: string = ''): string => basename(pfn.replace(/^file:/, ''));
  const reported = new Map(report.files.toReversed().map((file) => [nameOf(file.pfn), file]));
  const declared = files.map((file) => {
    const { events, parents, lumis } = reported.get(basename(file.path)) ?? {};
    return { ...file, events, parents, lumis };
  });
  const names = new Set(files.map(({ path }) => basename(path)));
  const stored = report.files.flatMap(({ pfn, lfn, size = 0, ...facts }): OutputFile[] =>
    facts.storage && lfn && !names.has(nameOf(pfn))
      ? [{ ...facts, lfn, size, path: basename(lfn), address: pfn?.includes('/') ? pfn : lfn }]
      : [],
  );
  return [...declared, ...stored];
}

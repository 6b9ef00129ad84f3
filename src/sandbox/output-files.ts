/** Reads the list of files that `outputs.sh` kept, and joins it with the job's report. */
import { lstat, readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { JobReport } from '../formats/job-report.js';
import { chunks } from '../model/collections.js';
import type { RequestLayout } from '../model/layout.js';
import type { StageOut } from '../model/spec.js';
import type { AttemptId, OutputFile } from '../model/states.js';
import { ifExists } from '../system/files.js';

const FIELDS_PER_FILE = 4;

/** Gives nothing until all `count` files show at their full size, which a shared file system may delay. */
export async function readOutputFiles(
  layout: RequestLayout,
  id: AttemptId,
  count: number,
  stageOut: StageOut | undefined,
): Promise<OutputFile[] | undefined> {
  if (count === 0) return [];
  const fields = ((await ifExists(readFile(join(layout.attempt(id), 'files'), 'utf8'))) ?? '')
    .split('\0')
    .slice(0, -1);
  const files: OutputFile[] = [];
  for (const [path = '', sum = '', adler32 = '', takenBy = ''] of chunks(fields, FIELDS_PER_FILE)) {
    const [, cksum, size] = /^(?:(\d+)|-)\s+(\d+)\s*$/.exec(sum) ?? [];
    if (size === undefined || path.split('/').includes('..')) return undefined;
    const file = { path, cksum, size: Number(size) };
    // The node says only which destination took the file. Its address follows from the spec.
    const destination = takenBy === '' ? undefined : stageOut?.destinations[Number(takenBy)];
    if (destination) {
      const name = layout.stagedName(id, path);
      const { prefix, suffix, storage } = destination;
      files.push({
        ...file,
        storage,
        adler32: adler32.padStart(8, '0'),
        address: prefix + name + suffix,
        lfn: stageOut?.lfnBase && `${stageOut.lfnBase}/${name}`,
      });
    } else {
      const stats = await ifExists(lstat(layout.addressOf(id, file)));
      if (!stats?.isFile() || stats.size !== file.size) return undefined;
      files.push(file);
    }
  }
  return files.length === count ? files.toSorted((a, b) => (a.path < b.path ? -1 : 1)) : undefined;
}

/** A report adds events and parents to the declared outputs, and names the files that the job stored by itself. */
export function withReport(files: readonly OutputFile[], report: JobReport): OutputFile[] {
  const nameOf = (pfn: string = ''): string => basename(pfn.replace(/^file:/, ''));
  const declared = files.map((file) => {
    const { events, parents, lumis } =
      report.files.find(({ pfn }) => nameOf(pfn) === basename(file.path)) ?? {};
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

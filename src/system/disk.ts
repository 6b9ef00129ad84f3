import { statfsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../model/errors.js';
import { randomKey, remove } from './files.js';

/** Leaves the databases room to record why work has stopped. */
const RESERVE_BYTES = 16 * 2 ** 20;

export function spaceProblem(folder: string): string | undefined {
  const { blocks, bavail, bsize } = statfsSync(folder);
  // Some network and FUSE file systems report no size at all.
  return blocks > 0 && bavail * bsize < RESERVE_BYTES ? `the disk that holds ${folder} is full` : undefined;
}

/** Really writes, since free space says nothing of quotas, permissions or inodes. */
export async function writeProblem(folder: string): Promise<string | undefined> {
  const probe = join(folder, `.probe-${randomKey()}`);
  try {
    await mkdir(folder, { recursive: true });
    await writeFile(probe, 'probe').finally(() => remove(probe));
    return spaceProblem(folder);
  } catch (error) {
    return `${folder} cannot be written to (${messageOf(error).split(',')[0]})`;
  }
}

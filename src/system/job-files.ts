/** Reads files that a job could write. In a file's place it may have left a link, a pipe or gigabytes. */
import type { Stats } from 'node:fs';
import { constants, lstat, open } from 'node:fs/promises';
import { codeOf } from '../model/errors.js';

/** The job is to blame. Any other error is this machine's, and changes nothing. */
export class UnusableFile extends Error {
  override readonly name = 'UnusableFile';
}

const NO_SUCH_PATH = ['ENOENT', 'ENOTDIR', 'ELOOP', 'ENAMETOOLONG'];

/** Does not follow a link. Gives nothing where the path leads nowhere. */
export async function entryAt(path: string): Promise<Stats | undefined> {
  try {
    return await lstat(path);
  } catch (error) {
    if (NO_SUCH_PATH.includes(String(codeOf(error)))) return undefined;
    throw error;
  }
}

export function isPlainFile(stats: Stats | undefined): stats is Stats {
  return stats !== undefined && stats.isFile() && (stats.mode & constants.S_IRUSR) !== 0;
}

/** The flags hold even if the file was swapped since it was looked at. */
export async function readPart(path: string, position: number, length: number): Promise<Buffer> {
  const file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  const { buffer, bytesRead } = await file
    .read(Buffer.alloc(length), 0, length, position)
    .finally(() => file.close());
  return buffer.subarray(0, bytesRead);
}

/** Gives nothing if there is no such file. */
export async function readWhole(
  path: string,
  maxBytes: number,
): Promise<{ readonly bytes: Buffer; readonly stats: Stats } | undefined> {
  const stats = await entryAt(path);
  if (!stats) return undefined;
  if (stats.size > maxBytes) throw new UnusableFile(`larger than the limit of ${maxBytes / 2 ** 20} MiB`);
  if (!isPlainFile(stats)) throw new UnusableFile('not a file that can be read');
  return { bytes: await readPart(path, 0, stats.size), stats };
}

/** The last bytes of a log. Anything but a plain file counts as empty. */
export async function readEnd(path: string, maxBytes: number): Promise<string> {
  const stats = await entryAt(path);
  if (!isPlainFile(stats)) return '';
  const length = Math.min(stats.size, maxBytes);
  return (await readPart(path, stats.size - length, length)).toString();
}

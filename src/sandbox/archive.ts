import { extract, type TarOptionsWithAliasesAsyncFile } from 'tar';
import { codeOf } from '../model/errors.js';
import { attemptFolder, type RequestLayout } from '../model/layout.js';
import type { AttemptId } from '../model/states.js';
import { remove } from '../system/files.js';
import { entryAt, isPlainFile, readPart } from '../system/job-files.js';

/** gzip and zstd. A node sends a plain archive, which cannot unpack to more than its own size. */
const COMPRESSED = /^(1f8b|28b52ffd)/;

/** The archive's own faults, and entries that contradict each other. A full disk is not the job's fault. */
const DAMAGE = /^(TAR_.*|ENOTDIR|EISDIR|EEXIST|ENOTEMPTY|ENAMETOOLONG|ERR_INVALID_ARG_VALUE)$/;

/** Logs and a result, which unpack several times faster in one go than through the thread pool. */
const SMALL_ARCHIVE_BYTES = 64 * 1024;

function isDamage(error: unknown): boolean {
  const isBadLink =
    error instanceof Error &&
    'syscall' in error &&
    error.syscall === 'link' &&
    (codeOf(error) === 'ENOENT' || codeOf(error) === 'EPERM');
  return isBadLink || DAMAGE.test(String(codeOf(error)));
}

/**
 * Unpacks what came back from a node without the home's file system. A node is not trusted: only plain files
 * of the given attempts are taken. Gives false, and leaves no result, if the archive is damaged.
 */
export async function unpackResults(
  layout: RequestLayout,
  archive: string,
  attempts: readonly AttemptId[],
): Promise<boolean> {
  const folders = attempts.map((attempt) => `${attemptFolder(attempt)}/`);
  const isInside = (path: string): boolean =>
    folders.some((folder) => path.startsWith(folder)) && !path.split('/').includes('..');
  const stats = await entryAt(archive);
  if (!isPlainFile(stats) || stats.size === 0) return false;
  if (COMPRESSED.test((await readPart(archive, 0, 4)).toString('hex'))) return false;
  try {
    const options: TarOptionsWithAliasesAsyncFile = {
      file: archive,
      cwd: layout.root,
      strict: true,
      preserveOwner: false,
      onReadEntry(entry) {
        // No set-user-id bit, and nothing that its owner could not read or remove.
        entry.mode = ((entry.mode ?? 0) & 0o777) | 0o600;
      },
      filter: (path, entry) =>
        isInside(path) &&
        'type' in entry &&
        (entry.type === 'File' || (entry.type === 'Link' && isInside(entry.linkpath ?? ''))),
    };
    if (stats.size <= SMALL_ARCHIVE_BYTES) extract({ ...options, sync: true });
    else await extract(options);
    return true;
  } catch (error) {
    if (!isDamage(error)) throw error;
    for (const attempt of attempts) await remove(`${layout.attempt(attempt)}/result`);
    return false;
  }
}

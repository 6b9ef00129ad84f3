import { stat } from 'node:fs/promises';
import { extract } from 'tar';
import { codeOf } from '../model/errors.js';
import { attemptFolder, type RequestLayout } from '../model/layout.js';
import type { AttemptId } from '../model/states.js';
import { remove } from '../system/files.js';

/**
 * Unpacks what came back from a node without the home's file system. A node is not trusted: only plain files
 * and folders of the given attempts are taken. Gives false, and leaves no result, if the archive is damaged.
 */
export async function unpackResults(
  layout: RequestLayout,
  archive: string,
  attempts: readonly AttemptId[],
): Promise<boolean> {
  const folders = attempts.map((attempt) => `${attemptFolder(attempt)}/`);
  const isInside = (path: string): boolean =>
    folders.some((folder) => path.startsWith(folder)) && !path.split('/').includes('..');
  if ((await stat(archive)).size === 0) return false;
  try {
    await extract({
      file: archive,
      cwd: layout.root,
      strict: true,
      preserveOwner: false,
      filter: (path, entry) =>
        isInside(path) &&
        'type' in entry &&
        (entry.type === 'File' ||
          entry.type === 'Directory' ||
          (entry.type === 'Link' && isInside(entry.linkpath ?? ''))),
    });
    return true;
  } catch (error) {
    // A full disk is this machine's trouble, not the job's.
    if (!String(codeOf(error)).startsWith('TAR_')) throw error;
    for (const attempt of attempts) await remove(`${layout.attempt(attempt)}/result`);
    return false;
  }
}

import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';

export type Files = Record<string, string | Buffer>;

/** Files that begin with #! become executable. */
export function writeFiles(folder: string, files: Files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content, { mode: content.toString().startsWith('#!') ? 0o755 : 0o644 });
  }
  return folder;
}

/** The awkward name checks that every path is quoted. */
export const newFolder = () => mkdtempSync(join(tmpdir(), "bulkflow test's $x%j-"));

export const removeFolder = (folder: string) =>
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });

/** A folder that lasts for the current test. */
export function scratch(files: Files = {}) {
  const folder = newFolder();
  onTestFinished(() => removeFolder(folder));
  return writeFiles(folder, files);
}

/** Tolerates folders that vanish while it looks. */
export function findFiles(folder: string, pattern: RegExp): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
      const path = join(folder, entry.name);
      return entry.isDirectory() ? findFiles(path, pattern) : pattern.test(entry.name) ? [path] : [];
    });
  } catch {
    return [];
  }
}

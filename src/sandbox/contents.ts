/** Which of the user's files go into the sandbox, and under which names. */
import { access, constants, readdir, realpath, stat } from 'node:fs/promises';
import { basename, isAbsolute, join, relative, resolve } from 'node:path';
import picomatch from 'picomatch';
import { glob, isDynamicPattern } from 'tinyglobby';
import type { Draft } from '../formats/draft.js';
import { messageOf } from '../model/errors.js';
import { MAX_PATH_LENGTH } from '../model/limits.js';
import { ifExists } from '../system/files.js';
import { OWN_FOLDER } from './node-scripts.js';

/** As much of a draft as says which files it needs. */
export type SandboxDraft = Pick<Draft, 'spec' | 'refuse'>;

export interface SandboxEntry {
  /** Its path in a job's working folder. */
  readonly name: string;
  readonly source: string;
  readonly isFolder: boolean;
  readonly size: number;
}

/** A path inside the spec's folder keeps its place. One outside it lands at the top. */
export function nameInSandbox(directory: string, source: string): string {
  const inside = relative(directory, source);
  return inside.split('/')[0] === '..' ? basename(source) : inside;
}

/** Links are followed, since a node could not follow them. The home is left out wherever it lies. */
export async function listSandbox(draft: SandboxDraft, home: string): Promise<SandboxEntry[]> {
  const entries = new Map<string, SandboxEntry>();
  const { directory, exclude } = draft.spec.sandbox;
  const isExcluded = excluding(exclude);
  const realHome = await ifExists(realpath(home));
  const refuse = (problem: string): never => draft.refuse('sandbox', problem);

  async function add(source: string, name: string, ancestors: readonly string[]): Promise<void> {
    const real = await access(source, constants.R_OK).then(
      () => realpath(source),
      (error: unknown) => refuse(`cannot read ${source}: ${messageOf(error)}`),
    );
    if (real === realHome || name === OWN_FOLDER) return;
    if (ancestors.includes(real)) refuse(`${source} is a link to a folder that holds it.`);
    const stats = await stat(real);
    if (!stats.isFile() && !stats.isDirectory()) refuse(`${source} is neither a file nor a folder.`);
    const other = entries.get(name);
    if (other?.source === real) return;
    if (other) refuse(`${other.source} and ${real} would both be ${name} on the node. Rename one.`);
    const isFolder = stats.isDirectory();
    if (name !== '') entries.set(name, { name, source: real, isFolder, size: isFolder ? 0 : stats.size });
    for (const child of isFolder ? await readdir(real) : []) {
      if (child !== '.git' && !isExcluded(join(name, child)))
        await add(join(source, child), join(name, child), [...ancestors, real]);
    }
  }

  const listed = (await listedPaths(draft)).filter((source) => !isExcluded(nameInSandbox(directory, source)));
  for (const source of [...listed, ...(await filesInCommand(draft))]) {
    await add(source, nameInSandbox(directory, source), []);
  }
  return [...entries.values()];
}

/** As in `.gitignore`, a pattern without a slash inside it matches at any depth, and a folder takes its contents along. */
function excluding(patterns: readonly string[]): (name: string) => boolean {
  const globs = patterns.flatMap((typed) => {
    const pattern = typed.replace(/(?<!\/)\/+$/, '');
    const rooted = pattern.includes('/') ? pattern.replace(/^\.?\/+/, '') : `**/${pattern}`;
    return [rooted, `${rooted}/**`];
  });
  const matches = picomatch(globs, { dot: true, nonegate: true });
  return (name) => matches(name);
}

async function listedPaths({ spec, refuse }: SandboxDraft): Promise<string[]> {
  const { directory, paths: sandbox } = spec.sandbox;
  const paths: string[] = [];
  for (const entry of sandbox) {
    const path = resolve(directory, entry);
    const options = { cwd: directory, absolute: true, onlyFiles: false, expandDirectories: false };
    const isLiteral = (await ifExists(stat(path))) !== undefined;
    const matches = isLiteral || !isDynamicPattern(entry) ? [] : await glob(entry, options);
    if (!isLiteral && matches.length === 0) refuse('sandbox', `${entry} matches nothing in ${directory}.`);
    paths.push(...(isLiteral ? [path] : matches.map((match) => resolve(match)).toSorted()));
  }
  return paths;
}

/** `python fit.py` should just work. A word that matches `outputs` is left over from an earlier run. */
async function filesInCommand({ spec }: SandboxDraft): Promise<string[]> {
  const { directory } = spec.sandbox;
  const isOutput = picomatch([...spec.outputs]);
  const files: string[] = [];
  for (const word of spec.command.filter(({ length }) => length <= MAX_PATH_LENGTH)) {
    const path = resolve(directory, word);
    const name = nameInSandbox(directory, path);
    if (isAbsolute(word) || resolve(directory, name) !== path || isOutput(name)) continue;
    // Most words are no path at all, and some are too long to be one.
    if ((await stat(path).catch(() => undefined))?.isFile()) files.push(path);
  }
  return files;
}

import { readFile, stat } from 'node:fs/promises';
import { legacyHookDecode } from '@exodus/bytes/encoding.js';
import { codeOf, InputError, messageOf } from '../model/errors.js';
import type { ShapeCheck } from './shape.js';

export async function readBytes(file: string, maxBytes: number): Promise<Buffer> {
  const unreadable = (error: unknown): never => {
    throw new InputError(`${file}: ${codeOf(error) === 'ENOENT' ? 'no such file' : messageOf(error)}`);
  };
  const stats = await stat(file).catch(unreadable);
  if (!stats.isFile()) throw new InputError(`${file}: not a file`);
  if (stats.size > maxBytes)
    throw new InputError(`${file}: larger than the limit of ${maxBytes / 2 ** 20} MiB`);
  return readFile(file).catch(unreadable);
}

/** Reads UTF-8, or what a byte order mark announces. Anything else is refused rather than guessed at. */
export async function readText(file: string, maxBytes: number, checkShape?: ShapeCheck): Promise<string> {
  const bytes = await readBytes(file, maxBytes);
  const excess = checkShape?.(bytes);
  if (excess) throw new InputError(`${file}: ${excess}`);
  const text = legacyHookDecode(bytes, 'utf-8');
  const damaged = text.search(/[\uFFFD\0]/);
  if (damaged >= 0)
    throw new InputError(`${file}:${lineAt(text, damaged)}: not UTF-8 text. Save it as UTF-8.`);
  return text.replace(/\r\n?/g, '\n');
}

export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let end = text.indexOf('\n'); end >= 0 && end < offset; end = text.indexOf('\n', end + 1)) line++;
  return line;
}

const EXCERPT_LENGTH = 300;

/** As much of the input as a message can quote. */
export function excerpt(text: string): string {
  return text.length > EXCERPT_LENGTH ? `${text.slice(0, EXCERPT_LENGTH)}...` : text;
}

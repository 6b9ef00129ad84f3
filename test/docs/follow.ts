import { cpSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { expect } from 'vitest';
import { builtFile } from '../../src/system/files.js';
import { quote } from '../../src/system/shell.js';
import type { User } from '../support/user.js';

export const inProject = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

const squeezed = (text: string) => text.replace(/ +/g, ' ');

export function codeBlocks(page: string) {
  const blocks = readFileSync(inProject(page), 'utf8').matchAll(/^```(\w+)\n([^]*?)^```$/gm);
  return [...blocks].map(([, language, text]) => ({ language: language!, text: text! }));
}

/** Types a page's `sh` blocks in a copy of an example. Each line of a `text` block must be in what the one before printed. */
export async function follow(user: User, page: string, example?: string) {
  if (example) cpSync(inProject(`examples/${example}`), user.folder, { recursive: true });
  user.wrap('bulkflow', `exec ${quote(process.execPath)} ${quote(builtFile('cli/main.js'))} "$@"`);
  let printed = '';
  for (const { language, text } of codeBlocks(page)) {
    if (language === 'text')
      for (const line of text.trimEnd().split('\n')) expect(squeezed(printed)).toContain(squeezed(line));
    if (language !== 'sh') continue;
    const script = text.replace(/ # exits (\d)$/gm, ' && exit 99 || [ $? = $1 ]');
    const options = {
      cwd: user.folder,
      env: user.env,
      extendEnv: false,
      reject: false,
      all: true,
      stdin: 'ignore',
    } as const;
    const { exitCode, all } = await execa('bash', ['-eo', 'pipefail', '-c', script], options);
    expect(exitCode, `${text}\n${all}`).toBe(0);
    printed = all;
  }
}

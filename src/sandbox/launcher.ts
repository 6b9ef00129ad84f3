import { attemptFolder } from '../model/layout.js';
import type { Manifest } from '../model/manifest.js';
import { quote } from '../system/shell.js';
import { nodeScript } from './node-scripts.js';

export interface Launch {
  readonly manifest: Manifest;
  readonly tarball: string;
  /** The request's folder. */
  readonly results: string;
  readonly path: string;
}

/** The script of one submission, with its manifest inside. A scheduler runs it as `sh SCRIPT SLOT`. */
export async function renderLauncher({ manifest, tarball, results, path }: Launch): Promise<string> {
  const slots = manifest.map((members, slot) => {
    const calls = members.map((member) =>
      ['run_attempt', member.index, member.attempt, member.job, attemptFolder(member)].join(' '),
    );
    return `${slot}) ${calls.join('; ')} ;;`;
  });
  return [
    '#!/bin/sh',
    `export PATH=${quote(path)}`,
    `tarball=${quote(tarball)}`,
    `results=${quote(results)}`,
    await nodeScript('run.sh'),
    'case $1 in',
    ...slots,
    'esac',
    '',
  ].join('\n');
}

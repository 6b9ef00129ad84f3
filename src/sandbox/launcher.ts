import { basename } from 'node:path';
import { attemptFolder, type RequestLayout } from '../model/layout.js';
import type { Manifest } from '../model/manifest.js';
import type { RequestSpec } from '../model/spec.js';
import { quote } from '../system/shell.js';
import { nodeScript } from './node-scripts.js';
import { separateSandbox } from './tarball.js';

export interface Launch {
  readonly spec: RequestSpec;
  readonly layout: RequestLayout;
  readonly bulk: number;
  readonly manifest: Manifest;
  /** For a node that does not see the home: the file to leave the results in. */
  readonly archive?: string;
  /** The site that the submission is charged to. */
  readonly site?: string;
  /** The image to run the command in, unless the scheduler does that. */
  readonly container?: string;
}

async function whereabouts({ spec, layout, bulk, archive }: Launch): Promise<string[]> {
  const sandbox = await separateSandbox(layout, spec);
  if (archive !== undefined) {
    return [
      'export PATH="${PATH:-/usr/local/bin:/usr/bin:/bin}"',
      `sandbox=${sandbox ? `$PWD/${basename(sandbox)}` : ''}`,
      `tarball=$PWD/${basename(layout.tarball(bulk, spec.sandboxVersion))} scratch=$PWD results=$PWD/results archive=$PWD/${archive}`,
    ];
  }
  return [
    `export PATH=${quote(spec.submitterPath)}`,
    ...(spec.proxy ? [`export X509_USER_PROXY=${quote(layout.proxy(bulk))}`] : []),
    `sandbox=${quote(sandbox ?? '')}`,
    `tarball=${quote(layout.tarball(bulk, spec.sandboxVersion))} scratch=${quote(layout.cache(bulk))} results=${quote(layout.root)} archive=`,
  ];
}

/** The script of one submission, with its manifest inside. A scheduler runs it as `sh SCRIPT SLOT`. */
export async function renderLauncher(launch: Launch): Promise<string> {
  const { timeMs, gpus } = launch.spec.resources;
  const slots = launch.manifest.map((members, slot) => {
    const prepare = ['prepare', ...members.map(attemptFolder)].join(' ');
    const calls = members.map((member) =>
      ['run_attempt', member.index, member.attempt, member.job, attemptFolder(member)].join(' '),
    );
    return `${slot} | Node_${members[0]?.index}) ${[prepare, ...calls].join('; ')} ;;`;
  });
  return [
    '#!/bin/sh',
    ...(await whereabouts(launch)),
    `seconds=${timeMs ? Math.ceil(timeMs / 1000) : ''} gpus=${gpus || ''} container=${quote(launch.container ?? '')}`,
    `site=${quote(launch.site ?? '')}`,
    await nodeScript('run.sh'),
    'case $1 in',
    ...slots,
    'esac',
    'finish',
    '',
  ].join('\n');
}

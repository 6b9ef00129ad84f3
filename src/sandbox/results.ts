/** Reads what `run.sh` leaves behind. */
import { readdir, readFile, stat, unlink } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { RequestLayout } from '../model/layout.js';
import type { AttemptEnd, AttemptId, Failure, OutputFile } from '../model/states.js';
import { ifExists, remove } from '../system/files.js';

export interface Marker extends AttemptId {
  readonly event: 'started' | 'ended';
}

export async function readInbox(layout: RequestLayout): Promise<Marker[]> {
  return ((await ifExists(readdir(layout.inbox))) ?? []).flatMap((name) => {
    const [, job, attempt, event] = /^(\d+)\.(\d+)\.(started|ended)$/.exec(name) ?? [];
    return event ? [{ job: Number(job), attempt: Number(attempt), event: event as Marker['event'] }] : [];
  });
}

export async function clearMarker(layout: RequestLayout, { job, attempt, event }: Marker): Promise<void> {
  await ifExists(unlink(join(layout.inbox, `${job}.${attempt}.${event}`)));
}

/** Gives nothing until the result is whole. It is the last thing a job writes. */
export async function readResult(layout: RequestLayout, id: AttemptId): Promise<AttemptEnd | undefined> {
  const file = join(layout.attempt(id), 'result');
  const text = (await ifExists(readFile(file, 'utf8'))) ?? '';
  const [whole, host, site, status, stage = '', remark = ''] =
    /^(\S*) (.*)\n(\d{1,3})\n(\w+) ?(.*)\nend\n$/.exec(text) ?? [];
  if (!whole) return undefined;
  const exitCode = Number(status);
  const failure = failureOf(stage, exitCode, remark);
  const outputs = failure ? [] : await listOutputs(layout.outputs(id));
  // A shared file system may show the result before the files that it counts.
  if (!failure && outputs.length < Number(remark)) return undefined;
  return {
    job: id.job,
    attempt: id.attempt,
    failure,
    exitCode,
    host,
    site: site || undefined,
    startedAt: await startOf(layout, id),
    endedAt: Math.round((await stat(file)).mtimeMs),
    outputs,
  };
}

/** Whether SIGKILL or SIGTERM ended the job, in which case its scheduler may know why. */
export function wasSignalled({ exitCode, failure }: AttemptEnd): boolean {
  return (exitCode === 137 || exitCode === 143) && failure?.cause !== 'timeout';
}

/** The end of an attempt that was stopped from outside. Its working folder is cleared away for it. */
export async function endWithoutResult(
  layout: RequestLayout,
  id: AttemptId,
  failure: Failure,
): Promise<AttemptEnd> {
  // A folder that cannot be removed must not keep the job from ending.
  await remove(join(layout.attempt(id), 'work')).catch(() => undefined);
  const startedAt = await startOf(layout, id);
  return { job: id.job, attempt: id.attempt, failure, startedAt, endedAt: Date.now(), outputs: [] };
}

async function startOf(layout: RequestLayout, id: AttemptId): Promise<number | undefined> {
  const started = await ifExists(stat(join(layout.attempt(id), 'started')));
  return started && Math.round(started.mtimeMs);
}

function failureOf(stage: string, exitCode: number, pattern: string): Failure | undefined {
  switch (stage) {
    case 'done':
      return undefined;
    case 'unpack':
      return { cause: 'unpack', detail: 'the tarball could not be unpacked on the node' };
    case 'setup':
      return { cause: 'setup', detail: `a set-up line ended the job with exit code ${exitCode}` };
    case 'config':
      return { cause: 'config', detail: 'the configuration file could not be rewritten' };
    case 'outputs':
      return { cause: 'missing-output', detail: `the command succeeded but wrote no ${pattern}` };
    case 'timeout':
      return { cause: 'timeout', detail: 'the job was stopped at its time limit' };
    case 'keep':
      return { cause: 'missing-output', detail: 'the command succeeded but its outputs could not be stored' };
    default:
      return {
        cause: 'exit-code',
        detail: `the command ended with exit code ${exitCode}${meaningOf(exitCode)}`,
      };
  }
}

function meaningOf(exitCode: number): string {
  if (exitCode === 126) return ' (not executable)';
  if (exitCode === 127) return ' (not found)';
  return exitCode > 128 && exitCode <= 128 + 31 ? ` (signal ${exitCode - 128})` : '';
}

async function listOutputs(folder: string): Promise<OutputFile[]> {
  const entries = (await ifExists(readdir(folder, { recursive: true, withFileTypes: true }))) ?? [];
  const paths = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  return Promise.all(
    paths.toSorted().map(async (path) => ({ path: relative(folder, path), size: (await stat(path)).size })),
  );
}

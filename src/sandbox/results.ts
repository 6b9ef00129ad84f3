/** Reads what `run.sh` leaves behind. */
import { readdir, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { readJobReport } from '../formats/job-report.js';
import type { RequestLayout } from '../model/layout.js';
import type { StageOut } from '../model/spec.js';
import type { AttemptEnd, AttemptId, Failure } from '../model/states.js';
import { ifExists, remove } from '../system/files.js';
import { entryAt, readWhole, UnusableFile } from '../system/job-files.js';
import { readOutputFiles, withReport } from './output-files.js';

const MAX_RESULT_BYTES = 2 ** 20;

export interface Marker extends AttemptId {
  readonly event: 'started' | 'ended';
}

export async function readInbox(layout: RequestLayout): Promise<Marker[]> {
  return ((await ifExists(readdir(layout.inbox))) ?? []).flatMap((name) => {
    const [, job, attempt, event] = /^(0|[1-9]\d{0,8})\.([1-9]\d{0,8})\.(started|ended)$/.exec(name) ?? [];
    return event ? [{ job: Number(job), attempt: Number(attempt), event: event as Marker['event'] }] : [];
  });
}

export async function clearMarker(layout: RequestLayout, { job, attempt, event }: Marker): Promise<void> {
  const marker = join(layout.inbox, `${job}.${attempt}.${event}`);
  // A job may have made a folder of it.
  await unlink(marker).catch(() => remove(marker));
}

/** Gives nothing until the result and all that it counts can be seen. It is the last thing a job writes. */
export async function readResult(
  layout: RequestLayout,
  id: AttemptId,
  stageOut?: StageOut,
): Promise<AttemptEnd | undefined> {
  try {
    return await readEnding(layout, id, stageOut);
  } catch (error) {
    if (!(error instanceof UnusableFile)) throw error;
    return endWithoutResult(layout, id, { cause: 'lost', detail: `its result is ${error.message}` });
  }
}

async function readEnding(
  layout: RequestLayout,
  id: AttemptId,
  stageOut: StageOut | undefined,
): Promise<AttemptEnd | undefined> {
  const result = await readWhole(join(layout.attempt(id), 'result'), MAX_RESULT_BYTES);
  if (!result) return undefined;
  const [whole, host, site, status, stage = '', remark = ''] =
    /^(\S*) (.*)\n(\d{1,3})\n(\w+)\b ?(.*)\nend\n$/.exec(result.bytes.toString()) ?? [];
  if (!whole) return undefined;
  const exitCode = Number(status);
  const end = {
    job: id.job,
    attempt: id.attempt,
    failure: failureOf(stage, exitCode, remark),
    exitCode,
    host,
    site: site || undefined,
    startedAt: await startOf(layout, id),
    endedAt: Math.round(result.stats.mtimeMs),
    outputs: [],
  };

  const [outputCount = 0, reportSize] = end.failure ? [] : remark.split(' ').map(Number);
  const reportFile = join(layout.attempt(id), 'FrameworkJobReport.xml');
  if (reportSize !== undefined) {
    const stats = await entryAt(reportFile);
    if (!stats || (stats.isFile() && stats.size < reportSize)) return undefined;
  }
  // A job that was stopped leaves its report cut off, which is not the reason.
  const wasStopped = wasSignalled(end) || end.failure?.cause === 'timeout';
  const report =
    wasStopped || (!end.failure && reportSize === undefined) ? undefined : await readJobReport(reportFile);
  if (report?.failure) {
    const { code, detail } = report.failure;
    return {
      ...end,
      exitCode: code,
      failure: {
        cause: 'report',
        detail: `the job report gives ${code}, and the command ${exitCode}: ${detail}`,
      },
    };
  }
  if (end.failure) return end;
  try {
    const files = await readOutputFiles(layout, id, outputCount, stageOut);
    return files && { ...end, outputs: report ? withReport(files, report) : files, skipped: report?.skipped };
  } catch (error) {
    if (!(error instanceof UnusableFile)) throw error;
    return {
      ...end,
      failure: { cause: 'missing-output', detail: `its list of outputs is ${error.message}` },
    };
  }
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
  const started = await entryAt(join(layout.attempt(id), 'started'));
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
    case 'stageout':
      return { cause: 'stage-out', detail: 'the command succeeded but no destination took its outputs' };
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

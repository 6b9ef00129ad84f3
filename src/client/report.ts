/** All that is known of how a request went. */
import { binRunTimes, quantile, type RunTimeBin } from '../model/histogram.js';
import { withLulls } from '../model/pace.js';
import { PROGRESS_STEP_MS } from '../store/jobs.js';
import type { Ledger } from '../store/ledger.js';
import type { Request } from '../store/requests.js';
import { countRunTimes, sampleProgress } from '../store/statistics.js';
import { jobsEnded } from '../system/figures.js';
import { groupFailures, type FailureGroup } from './failures.js';
import { readStatus, type Status } from './status.js';

/** Times of day are in ISO 8601. */
export interface Report extends Status {
  readonly scheduler: string;
  readonly command: readonly string[];
  readonly createdAt: string;
  readonly endedAt: string | null;
  readonly reportedAt: string;
  readonly elapsedMs: number;
  /** How many jobs had ended, from the start until the end or now. */
  readonly progress: readonly { readonly at: string; readonly done: number }[];
  /** Of attempts that succeeded or failed. `null` until one has run. The quantiles are rounded down. */
  readonly runTimes: {
    readonly medianMs: number;
    readonly p95Ms: number;
    readonly totalMs: number;
    readonly bins: readonly RunTimeBin[];
  } | null;
  readonly failures: readonly FailureGroup[];
}

const PROGRESS_POINTS = 300;

const iso = (at: number): string => new Date(at).toISOString();

export async function buildReport(ledger: Ledger, request: Request): Promise<Report> {
  const { name, spec, createdAt, endedAt } = request;
  const status = await readStatus(ledger, name);
  const now = Date.now();
  const until = endedAt ?? now;
  const elapsedMs = Math.max(0, until - createdAt);
  const stepMs = Math.max(PROGRESS_STEP_MS, Math.ceil(elapsedMs / PROGRESS_POINTS));
  const samples = await sampleProgress(ledger.db, name, stepMs);
  const progress = [
    { at: createdAt, done: 0 },
    ...samples.filter(({ at }) => at > createdAt && at < until),
    { at: until, done: jobsEnded(status.counts) },
  ];
  const times = await countRunTimes(ledger.db, name);
  const runTimes = {
    medianMs: quantile(times, 0.5) ?? 0,
    p95Ms: quantile(times, 0.95) ?? 0,
    totalMs: times.reduce((sum, { totalMs }) => sum + totalMs, 0),
    bins: binRunTimes(times),
  };
  return {
    ...status,
    scheduler: spec.scheduler,
    command: spec.command,
    createdAt: iso(createdAt),
    endedAt: endedAt === undefined ? null : iso(endedAt),
    reportedAt: iso(now),
    elapsedMs,
    progress: withLulls(progress, stepMs).map(({ at, done }) => ({ at: iso(at), done })),
    runTimes: times.length > 0 ? runTimes : null,
    failures: await groupFailures(ledger, request),
  };
}

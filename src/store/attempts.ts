/** Attempts in the scheduler's hands, and their ends. */
import { sql } from 'kysely';
import { chunks } from '../model/collections.js';
import { KILLED, LIVE_PHASES, type AttemptEnd, type AttemptId, type FinalState } from '../model/states.js';
import { announce, finishJobs, readJobs, updateJobs } from './jobs.js';
import { withRequest, type Locked } from './requests.js';
import {
  ROWS_PER_STATEMENT,
  WAITING_FOR_BLOCK,
  type AttemptRow,
  type Database,
  type JobRow,
  type OutputRow,
} from './tables.js';

export interface LiveAttempt extends AttemptId {
  readonly submissionKey: string;
  readonly slot: number;
  readonly running: boolean;
}

export async function liveAttempts(
  db: Database,
  request: string,
  filter: { readonly killRequested?: boolean } = {},
): Promise<LiveAttempt[]> {
  const rows = await db
    .selectFrom('js_JobSpec')
    .select(['Job', 'Attempts', 'SubmissionKey', 'Slot', 'State'])
    .where('Request', '=', request)
    .where('State', 'in', LIVE_PHASES)
    .$if(filter.killRequested !== undefined, (query) =>
      query.where('KillRequested', '=', filter.killRequested ? 1 : 0),
    )
    .orderBy('Job')
    .$narrowType<{ SubmissionKey: string; Slot: number }>()
    .execute();
  return rows.map((row) => ({
    job: row.Job,
    attempt: row.Attempts,
    submissionKey: row.SubmissionKey,
    slot: row.Slot,
    running: row.State === 'running',
  }));
}

/** What one look at the scheduler or the inbox found. */
export interface News {
  readonly started: readonly AttemptId[];
  readonly ended: readonly AttemptEnd[];
  /** Their slot died before their turn. They go out again, and spend no attempt. */
  readonly unstarted?: readonly AttemptId[];
}

/** News of an attempt that is not the job's live one is dropped, so a job has at most one accepted result. */
export async function recordNews(db: Database, request: string, news: News): Promise<void> {
  const { unstarted = [] } = news;
  if (news.started.length + news.ended.length + unstarted.length === 0) return;
  await withRequest(db, request, async (locked) => {
    const started = (await stillLive(locked, news.started)).map(({ job }) => job);
    await updateJobs(locked, started, { State: 'running' });
    for (const ended of chunks(news.ended, ROWS_PER_STATEMENT)) {
      await recordEnds(locked, await stillLive(locked, ended));
    }
    await takeBack(
      locked,
      (await stillLive(locked, unstarted)).map(({ job }) => job),
    );
  });
}

async function takeBack(locked: Locked, jobs: readonly JobRow[]): Promise<void> {
  const back = jobs.map((job) => ({ ...job, Attempts: job.Attempts - 1 }));
  await updateJobs(locked, back, {
    State: 'due',
    DueAt: 0,
    Attempts: sql<number>`${sql.ref('Attempts')} - 1`,
    SubmissionKey: null,
    Slot: null,
  });
  await announce(
    locked,
    await finishJobs(
      locked,
      back.filter((job) => job.KillRequested),
      'killed',
    ),
  );
}

interface Live<Report> {
  readonly job: JobRow;
  readonly report: Report;
}

async function stillLive<Report extends AttemptId>(
  locked: Locked,
  reports: readonly Report[],
): Promise<Live<Report>[]> {
  const byAttempt = new Map(reports.map((report) => [`${report.job}.${report.attempt}`, report]));
  const jobs = await readJobs(locked, [...new Set(reports.map((report) => report.job))]);
  return jobs.flatMap((job) => {
    const report = byAttempt.get(`${job.Job}.${job.Attempts}`);
    const isLive = job.State === 'queued' || job.State === 'running';
    return report && isLive && (report.submissionKey ?? job.SubmissionKey) === job.SubmissionKey
      ? [{ job, report }]
      : [];
  });
}

function stateAfter({ job, report }: Live<AttemptEnd>): FinalState {
  if (!report.failure) return 'succeeded';
  return job.KillRequested ? 'killed' : 'failed';
}

async function recordEnds(locked: Locked, ends: readonly Live<AttemptEnd>[]): Promise<void> {
  if (ends.length === 0) return;
  await locked.trx.insertInto('js_JobInstance').values(ends.map(attemptRow)).execute();
  for (const rows of chunks(ends.flatMap(outputRows), ROWS_PER_STATEMENT)) {
    await locked.trx.insertInto('bf_Output').values(rows).execute();
  }

  const jobsThat = (state: FinalState): JobRow[] =>
    ends.filter((end) => stateAfter(end) === state).map(({ job }) => job);
  const failed = jobsThat('failed');
  await updateJobs(locked, failed, {
    State: 'undecided',
    Retries: sql<number>`${sql.ref('Retries')} + 1`,
    SubmissionKey: null,
    Slot: null,
  });
  await announce(locked, [
    ...failed.map((job): JobRow => ({ ...job, State: 'undecided', Retries: job.Retries + 1 })),
    ...(await finishJobs(locked, jobsThat('succeeded'), 'succeeded')),
    ...(await finishJobs(locked, jobsThat('killed'), 'killed')),
  ]);
}

function attemptRow(end: Live<AttemptEnd>): AttemptRow {
  const { job, report } = end;
  const state = stateAfter(end);
  const failure = state === 'killed' ? KILLED : report.failure;
  return {
    JobSpecID: job.JobSpecID,
    Attempt: report.attempt,
    State: state,
    Cause: failure?.cause ?? null,
    // A node or a scheduler wrote these, and MySQL refuses a value that is too long.
    Detail: failure?.detail.slice(0, 2000) ?? null,
    Site: report.site?.slice(0, 255) ?? null,
    Host: report.host?.slice(0, 255) ?? null,
    ExitCode: report.exitCode ?? null,
    StartedAt: report.startedAt ?? null,
    EndedAt: report.endedAt,
    Skipped: report.skipped?.length ? JSON.stringify(report.skipped) : null,
  };
}

function outputRows({ job, report }: Live<AttemptEnd>): OutputRow[] {
  if (report.failure) return [];
  return report.outputs.map(({ path, size, storage, ...facts }, position) => ({
    JobSpecID: job.JobSpecID,
    Position: position,
    Request: job.Request,
    Job: job.Job,
    Attempt: report.attempt,
    Path: path,
    Size: size,
    Storage: storage ?? null,
    Facts: JSON.stringify(facts),
    Block: facts.dataset === undefined ? null : WAITING_FOR_BLOCK,
  }));
}

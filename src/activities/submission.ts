/** The one path by which any attempt reaches a scheduler: plan, prepare, record, start. */
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { groupBy } from '../model/collections.js';
import { renderLauncher } from '../sandbox/launcher.js';
import type { Slots, Submission } from '../schedulers/scheduler.js';
import type { LiveAttempt } from '../store/attempts.js';
import { withRequest } from '../store/requests.js';
import {
  findSubmissions,
  manifestOf,
  markStarted,
  planSubmission,
  recordHandle,
  type StoredSubmission,
} from '../store/submissions.js';
import { publish } from '../system/files.js';
import type { Desk } from './services.js';

/** Sends the bulk's due attempts in one call, and finishes any submission that a crash left half done. */
export async function submitDue(desk: Desk, bulk: number): Promise<void> {
  const { ledger, request, scheduler } = desk;
  await planSubmission(ledger, { request: request.name, bulk });
  for (const stored of await findSubmissions(ledger.db, request.name, {
    bulk,
    states: ['planned', 'recorded'],
  })) {
    const handle = stored.handle ?? (await prepareAndRecord(desk, stored));
    if (handle === undefined) continue;
    await scheduler.start({ ...describeSubmission(desk, stored), handle });
    await withRequest(ledger.db, request.name, (locked) => markStarted(locked, stored.key));
  }
}

/** Gives the handle if this preparation became the recorded one. Any other never runs, and cleanup discards it. */
async function prepareAndRecord(desk: Desk, stored: StoredSubmission): Promise<string | undefined> {
  const { ledger, request, layout, scheduler } = desk;
  const manifest = await manifestOf(ledger.db, stored);
  if (manifest.length === 0) return undefined;

  const submission = describeSubmission(desk, stored);
  const path = `${request.spec.submitterPath}:/usr/bin:/bin`;
  const script = await renderLauncher({
    manifest,
    path,
    tarball: layout.tarball(stored.bulk),
    results: layout.root,
  });
  await mkdir(layout.inbox, { recursive: true });
  await publish(submission.script, (file) => writeFile(file, script, { mode: 0o755 }));

  const handle = await scheduler.prepare(submission);
  return (await recordHandle(ledger.db, stored, handle)) ? handle : undefined;
}

export function describeSubmission(
  { request, layout }: Desk,
  { key, bulk, slotCount }: StoredSubmission,
): Submission {
  return { key, bulk, slotCount, spec: request.spec, script: join(layout.submission(bulk, key), 'run.sh') };
}

/** The scheduler's slots that hold these attempts. */
export async function slotsOf(desk: Desk, attempts: readonly LiveAttempt[]): Promise<Slots[]> {
  if (attempts.length === 0) return [];
  const byKey = groupBy(attempts, (attempt) => attempt.submissionKey);
  const stored = await findSubmissions(desk.ledger.db, desk.request.name, {
    states: ['recorded', 'started'],
  });
  return stored.flatMap((submission) => {
    const { key, handle } = submission;
    const slots = [...new Set(byKey.get(key)?.map((attempt) => attempt.slot))];
    return handle !== undefined && slots.length > 0
      ? [{ ...describeSubmission(desk, submission), handle, slots }]
      : [];
  });
}

/** Snapshots, tarballs and results lie in the home, so all who use one ledger must see one home. */
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { UnavailableError } from '../model/errors.js';
import { ifExists, publish, randomKey } from '../system/files.js';
import type { Ledger } from './ledger.js';
import { openRequests } from './requests.js';
import { liveWorkers } from './workers.js';

const markFile = (home: string): string => join(home, 'home-id');

async function readMarks({
  db,
  home,
}: Ledger): Promise<{ readonly expected: string; readonly found?: string }> {
  const { HomeID } = await db.selectFrom('bf_Store').select('HomeID').executeTakeFirstOrThrow();
  return { expected: HomeID, found: (await ifExists(readFile(markFile(home), 'utf8')))?.trim() };
}

/** The ledger's home holds its random mark. Without that mark, a worker would take finished jobs for lost. */
export async function homeProblem(ledger: Ledger): Promise<string | undefined> {
  const { db, home, isShared } = ledger;
  if (!isShared) return undefined;
  const { expected, found } = await readMarks(ledger);
  const workers = await liveWorkers(db);
  const stranger = workers.find((worker) => worker.home !== home);
  if (stranger)
    return `The worker on ${stranger.host} has its home at ${stranger.home}, not at ${home}. All must see one folder, under one path.`;
  if (found === expected || (workers.length === 0 && (await openRequests(db)).length === 0)) return undefined;
  return (
    `${home} is not the home in which this database's requests run. Set BULKFLOW_HOME to that one, on a shared file system. ` +
    `If it is lost for good, write ${expected} into ${markFile(home)}.`
  );
}

/** An idle ledger moves to whichever home asks. Its new mark then shuts the old home out. */
export async function settleInHome(ledger: Ledger): Promise<void> {
  const { db, home, isShared } = ledger;
  const problem = await homeProblem(ledger);
  if (problem) throw new UnavailableError(problem);
  if (!isShared) return;
  const { expected, found } = await readMarks(ledger);
  if (found === expected) return;
  const HomeID = found ?? randomKey();
  await publish(markFile(home), (file) => writeFile(file, HomeID));
  await db.updateTable('bf_Store').set({ HomeID }).execute();
}

import { afterAll, beforeAll } from 'vitest';
import { recordNews } from '../../src/store/attempts.js';
import { claimBulk, registerJobs, updateBulk } from '../../src/store/bulks.js';
import { openLedger, type Ledger } from '../../src/store/ledger.js';
import { dueMessages } from '../../src/store/outbox.js';
import { addRequest, countJobs, withRequest } from '../../src/store/requests.js';
import { planSubmission, recordHandle } from '../../src/store/submissions.js';
import { randomKey } from '../../src/system/files.js';
import { newFolder, removeFolder } from '../support/folders.js';
import { specOf } from '../support/specs.js';

/** An empty ledger for the current suite. `onOpen` gets it before the first test. */
export function useLedger(newDatabase, onOpen: (ledger: Ledger, env) => void) {
  const store = {} as { ledger: Ledger; env: Record<string, string> };
  let database;
  const home = newFolder();
  beforeAll(async () => {
    database = await newDatabase();
    store.env = { BULKFLOW_HOME: home, BULKFLOW_DATABASE_URL: database.url };
    store.ledger = await openLedger(store.env);
    onOpen(store.ledger, store.env);
  });
  afterAll(async () => {
    await store.ledger.db.destroy();
    await database.drop();
    removeFolder(home);
  });

  /** A new request, and the steps that its workflows would take. */
  async function newRequest(changes = {}) {
    const { ledger } = store;
    const { db } = ledger;
    const request = `r${randomKey()}`;
    await addRequest(db, { spec: specOf({ name: request, ...changes }), key: 'key', digest: 'digest' });
    const locked = (change) => withRequest(db, request, change) as Promise<any>;
    async function plan(bulk, maxSlots = 1000) {
      return (await planSubmission(ledger, { request, bulk }, maxSlots))!;
    }
    return {
      request,
      locked,
      plan,
      id: (job) => `${request}-${55 + job}`,
      async submit(bulk) {
        const isRecorded = await recordHandle(db, await plan(bulk), 'handle');
        await locked((lock) => updateBulk(lock, bulk, { State: 'submitted' }));
        return isRecorded;
      },
      async register(bulk, size) {
        const claimed = await claimBulk(db, { request, bulk }, size);
        await locked((lock) => registerJobs(lock, claimed!, `cache/${bulk}`));
      },
      end: (job, attempt, failure?) =>
        recordNews(db, request, {
          started: [],
          ended: [
            { job, attempt, failure, endedAt: Date.now(), outputs: [{ path: `é${attempt}`, size: 2 ** 40 }] },
          ],
        }),
      counts: async () => (await countJobs(db, request)).counts,
      messages: async (signal) =>
        (await dueMessages(db, 'local', 10_000)).filter(
          (sent) => sent.request === request && sent.signal === signal,
        ),
      members: () =>
        db
          .selectFrom('js_BulkJobs')
          .selectAll()
          .where('JobSpecID', 'like', `${request}%`)
          .orderBy('Index')
          .execute(),
    };
  }

  return newRequest;
}

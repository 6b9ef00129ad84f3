import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { openLedger } from '../../src/store/ledger.js';
import { addRequest, getRequest, updateRequest, withRequest } from '../../src/store/requests.js';
import { scratch } from '../support/folders.js';
import { specOf } from '../support/specs.js';

test('a write that timed out on a locked SQLite ledger is not made, and does not block later ones', async () => {
  const env = { BULKFLOW_HOME: scratch() };
  const [{ db }, { db: frozen }] = [await openLedger(env), await openLedger(env)];
  await addRequest(db, { spec: specOf(), key: 'key', digest: 'digest' });
  await sql`pragma busy_timeout = 10`.execute(db);
  await withRequest(frozen, 'demo', async () => {
    await expect(db.updateTable('bf_Request').set('BulkSize', 99).execute()).rejects.toThrow(/locked/);
  });
  await withRequest(db, 'demo', (locked) => updateRequest(locked, { Notice: 'written' }));
  expect(await getRequest(frozen, 'demo')).toMatchObject({ notice: 'written', bulkSize: 4 });
});

import { join } from 'node:path';
import { Kysely } from 'kysely';
import { InputError, messageOf, UnavailableError } from '../model/errors.js';
import { refuseIfClaimedElsewhere } from '../system/claim.js';
import { homeOf, setting, type Environment } from '../system/environment.js';
import { prepareHome } from '../system/files.js';
import { mysqlEngine, sqliteEngine } from './engines.js';
import { migrate } from './migrate.js';
import type { Database, Tables } from './tables.js';

export interface Ledger {
  readonly db: Database;
  /** Random. It keeps this store's task queue and scheduler keys apart from every other's. */
  readonly storeId: string;
  readonly home: string;
  readonly description: string;
  /** Whether other hosts may open it. */
  readonly isShared: boolean;
}

/** Opens MySQL if `BULKFLOW_DATABASE_URL` is set, and otherwise the SQLite file in the home. */
export async function openLedger(env: Environment): Promise<Ledger> {
  const home = homeOf(env);
  await prepareHome(home);
  const url = setting(env, 'BULKFLOW_DATABASE_URL');
  if (!url) await refuseIfClaimedElsewhere(home);
  const engine = await (url ? mysqlEngine(url) : sqliteEngine(join(home, 'ledger.db')));
  const db = new Kysely<Tables>({ dialect: engine.dialect });
  try {
    await migrate(db, engine);
    const store = await db.selectFrom('bf_Store').select('StoreID').executeTakeFirstOrThrow();
    return { db, storeId: store.StoreID, home, description: engine.description, isShared: url !== undefined };
  } catch (error) {
    await db.destroy();
    if (error instanceof InputError) throw error;
    throw new UnavailableError(`${engine.description} cannot be opened: ${messageOf(error)}`);
  }
}

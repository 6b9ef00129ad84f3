import { Migrator, sql, type CreateTableBuilder, type Kysely, type Migration } from 'kysely';
import { InputError } from '../model/errors.js';
import { createLedger } from './migrations/001-ledger.js';
import type { Engine } from './engines.js';
import type { Database } from './tables.js';

const MIGRATIONS = { '001-ledger': createLedger };

/** Brings the schema up to date. A current one costs a single query and takes no lock. */
export async function migrate(db: Database, engine: Engine): Promise<void> {
  const applied = await appliedMigrations(db);
  const unknown = applied.find((name) => !(name in MIGRATIONS));
  if (unknown) {
    throw new InputError(
      `${engine.description} was written by a newer bulkflow (${unknown}). Upgrade this one.`,
    );
  }
  if (applied.length === Object.keys(MIGRATIONS).length) return;

  const migrations = Object.entries(MIGRATIONS).map(([name, apply]): [string, Migration] => [
    name,
    { up: (connection) => apply(connection, (table) => createTable(connection, table, engine)) },
  ]);
  const migrator = new Migrator({
    db,
    provider: { getMigrations: () => Promise.resolve(Object.fromEntries(migrations)) },
    migrationTableName: 'bf_Migration',
    migrationLockTableName: 'bf_MigrationLock',
  });
  await engine.exclusively(async () => {
    const { error } = await migrator.migrateToLatest();
    if (error) throw error;
  });
}

async function appliedMigrations(db: Database): Promise<string[]> {
  // A new database has no such table. Any other fault shows again when the migration runs.
  const result = await sql<{ name: string }>`select name from bf_Migration`
    .execute(db)
    .catch(() => undefined);
  return result?.rows.map((row) => row.name) ?? [];
}

function createTable(db: Kysely<unknown>, name: string, engine: Engine): CreateTableBuilder<string> {
  return db.schema.createTable(name).ifNotExists().modifyEnd(sql.raw(engine.tableOptions));
}

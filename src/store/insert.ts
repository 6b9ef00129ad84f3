import type { InsertObject } from 'kysely';
import { ROWS_PER_STATEMENT, type Tables, type Trx } from './tables.js';

/** Well under `max_allowed_packet`, whose default is 64 MiB in MySQL and 16 MiB in MariaDB. */
const CHARACTERS_PER_STATEMENT = 2 * 2 ** 20;

/** For rows that hold lists of any length. A statement is bounded by their size as well as their number. */
export async function insertLarge<Table extends keyof Tables>(
  trx: Trx,
  table: Table,
  rows: readonly InsertObject<Tables, Table>[],
): Promise<void> {
  let [first, characters] = [0, 0];
  for (const [position, row] of rows.entries()) {
    characters += Object.values(row).join().length;
    const end = position + 1;
    if (end < rows.length && end - first < ROWS_PER_STATEMENT && characters < CHARACTERS_PER_STATEMENT)
      continue;
    await trx.insertInto(table).values(rows.slice(first, end)).execute();
    [first, characters] = [end, 0];
  }
}

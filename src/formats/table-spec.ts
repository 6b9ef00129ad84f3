import { resolve } from 'node:path';
import { messageOf } from '../model/errors.js';
import { MAX_JOBS } from '../model/limits.js';
import { columnClash, gridTable, type Table } from '../model/table.js';
import type { Refuse, SpecValues } from './spec-schema.js';
import { readTable } from './table.js';

/** The rows that a spec's `table` or `grid` gives. */
export async function tableOf(
  values: SpecValues,
  directory: string,
  refuse: Refuse,
): Promise<Table | undefined> {
  const { table: file, grid = {} } = values;
  const key = file === undefined ? 'grid' : 'table';
  if (values[key] === undefined) return undefined;
  const rival = (['jobs', 'events', 'eventsPerJob', 'input', 'grid'] as const).find(
    (other) => other !== key && values[other] !== undefined,
  );
  if (rival) refuse(rival, `cannot be given together with ${key}, which decides the number of jobs.`);

  const combinations = Object.values(grid).reduce((product, { length }) => product * length, 1);
  if (combinations === 0 || combinations > MAX_JOBS)
    refuse(key, `makes ${combinations} jobs, and must make from 1 to ${MAX_JOBS}.`);
  const table =
    file === undefined
      ? gridTable(grid)
      : await readTable(resolve(directory, file)).catch((error: unknown) => refuse(key, messageOf(error)));
  const clash = columnClash(table.columns);
  return clash ? refuse(key, clash) : table;
}

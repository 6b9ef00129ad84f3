import { resolve } from 'node:path';
import { messageOf } from '../model/errors.js';
import { MAX_CATALOGUE_BYTES, MAX_CELLS, MAX_ROWS } from '../model/limits.js';
import { columnClash, gridTable, type Table } from '../model/table.js';
import type { Refuse, SpecValues } from './spec-schema.js';
import { readTable } from './table.js';

const MAX_GRID_NAMES = 100;

/** A small grid can stand for a huge table, so it is held to a table's limits before it is expanded. */
function gridProblem(lists: readonly (readonly string[])[]): string | undefined {
  if (lists.length > MAX_GRID_NAMES) return `has more than the limit of ${MAX_GRID_NAMES} names.`;
  const rows = lists.reduce((product, { length }) => product * length, 1);
  if (!(rows >= 1 && rows <= MAX_ROWS)) return `makes ${rows} jobs, and must make from 1 to ${MAX_ROWS}.`;
  if (rows * lists.length > MAX_CELLS) return `makes more than the limit of ${MAX_CELLS} cells.`;
  const rowLength = lists.reduce((sum, list) => sum + list.join('').length / list.length, 0);
  return rows * rowLength > MAX_CATALOGUE_BYTES
    ? `makes a table larger than the limit of ${MAX_CATALOGUE_BYTES / 2 ** 20} MiB.`
    : undefined;
}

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

  const problem = gridProblem(Object.values(grid));
  if (problem) refuse(key, problem);
  const table =
    file === undefined
      ? gridTable(grid)
      : await readTable(resolve(directory, file)).catch((error: unknown) => refuse(key, messageOf(error)));
  const clash = columnClash(table.columns);
  return clash ? refuse(key, clash) : table;
}

import { groupBy } from './collections.js';
import { variableOf } from './placeholders.js';

/** One job a row. Cells are text, exactly as typed. */
export interface Table {
  readonly columns: readonly string[];
  readonly rows: readonly (readonly string[])[];
}

/** Every combination. The last name varies fastest. */
export function gridTable(grid: Readonly<Record<string, readonly string[]>>): Table {
  const rows = Object.values(grid).reduce<string[][]>(
    (combinations, values) => combinations.flatMap((row) => values.map((value) => [...row, value])),
    [[]],
  );
  return { columns: Object.keys(grid), rows };
}

/** Any other column is kept for listings, but is no placeholder. */
export function isPlaceholderName(column: string): boolean {
  return /^[A-Za-z_]\w*$/.test(column);
}

const ALWAYS_BUILT_IN = ['job', 'jobName', 'run', 'seed', 'attempt', 'config', 'site'];

/** Names clash if their variables do, as `Run` and `run` would. */
export function columnClash(columns: readonly string[]): string | undefined {
  const taken = new Map(ALWAYS_BUILT_IN.map((name) => [variableOf(name), `the built-in name ${name}`]));
  for (const column of columns.filter(isPlaceholderName)) {
    const other = taken.get(variableOf(column));
    if (other) return `the column ${column} clashes with ${other}. Rename it.`;
    taken.set(variableOf(column), `the column ${column}`);
  }
  return undefined;
}

/** Spreadsheets and people change letter case. A column takes the spelling of the one name that differs only in that. */
export function spelledAs(columns: readonly string[], names: readonly string[]): readonly string[] {
  const spellings = groupBy([...new Set(names)], (name) => name.toLowerCase());
  const respelled = columns.map((column) => {
    const [name = column, another] = spellings.get(column.toLowerCase()) ?? [];
    return another === undefined && columnClash([name]) === undefined ? name : column;
  });
  return columnClash(respelled) ? columns : respelled;
}

export function parametersOf(
  columns: readonly string[],
  row: readonly string[] = [],
): Record<string, string> {
  return Object.fromEntries(columns.map((column, position) => [column, row[position] ?? '']));
}

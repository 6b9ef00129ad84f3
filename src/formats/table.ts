/** A table of parameters, one job a row, as spreadsheets save it. */
import { parse } from 'csv-parse/sync';
import { InputError, messageOf } from '../model/errors.js';
import { MAX_CATALOGUE_BYTES, MAX_COLUMNS } from '../model/limits.js';
import type { Table } from '../model/table.js';
import { DELIMITERS, tableShape } from './shape.js';
import { excerpt, readText } from './text.js';

const LINES_EXAMINED = 30;
const CSV = { trim: true, relax_column_count: true, relax_quotes: true } as const;

interface Header {
  readonly line: number;
  readonly delimiter: string;
  readonly titles: readonly string[];
}

function cellsOf(line: string, delimiter: string): string[] {
  try {
    return parse(line, { ...CSV, delimiter })[0] ?? [];
  } catch {
    // Its quotes do not fit this separator.
    return [];
  }
}

/** A title is padded with empty cells, stands apart, or is prose. A lone word is the name of the only column. */
function isTitle(text: string, cells: readonly string[], following: string | undefined): boolean {
  const filled = cells.filter(Boolean).length;
  if (filled === 0 || /^sep=.$/i.test(text)) return true;
  if (filled === 1) return cells.length > 1 || !/^\w+$/.test(cells[0] ?? '');
  return following?.trim() === '' && cells.some((cell) => cell.includes(' '));
}

/** The header's separator is the table's, so decimal commas below a header with semicolons do not mislead. */
function findHeader(lines: readonly string[]): Header | undefined {
  for (const [line, text] of lines.entries()) {
    const readings = DELIMITERS.map((delimiter) => ({ line, delimiter, titles: cellsOf(text, delimiter) }));
    const [widest] = readings.toSorted((a, b) => b.titles.length - a.titles.length);
    if (!widest || isTitle(text, widest.titles, lines[line + 1])) continue;
    return widest.titles.length > 1 ? widest : { ...widest, delimiter: '\0' };
  }
  return undefined;
}

const NUMBER = /^[+-]?((\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?|inf|nan)$/i;
export const TOTAL = /^((grand |sub)?totals?|sum):?$/i;
const NO_VALUE = /^(-*|\[.*\]|\(.*\))$/;

/** Units are words above columns of numbers, in a row that gives no column a value like those below it. */
function beginsWithUnits([first = [], ...others]: Table['rows']): boolean {
  const holdsNumbers = (column: number): boolean =>
    others.some((row) => row[column]) && others.every((row) => !row[column] || NUMBER.test(row[column]));
  const filled = [...first.entries()].filter(([, cell]) => cell !== '');
  const isUnit = ([column, cell]: [number, string]): boolean => !NUMBER.test(cell) && holdsNumbers(column);
  return filled.some(isUnit) && filled.every((entry) => isUnit(entry) || NO_VALUE.test(entry[1]));
}

function endsWithTotal(rows: Table['rows']): boolean {
  const [label = '', ...sums] = rows.at(-1)?.filter(Boolean) ?? [];
  return rows.length > 1 && TOTAL.test(label) && sums.length > 0 && sums.every((cell) => NUMBER.test(cell));
}

export async function readTable(file: string): Promise<Table> {
  const lines = (await readText(file, MAX_CATALOGUE_BYTES, tableShape)).split('\n');
  try {
    const header = findHeader(lines.slice(0, LINES_EXAMINED));
    if (!header) throw new Error('it is empty, or no line names the columns');
    const columns = header.titles.slice(0, header.titles.findLastIndex(Boolean) + 1);
    if (columns.length > MAX_COLUMNS) throw new Error(`more than the limit of ${MAX_COLUMNS} columns`);
    const rows = parse(lines.slice(header.line + 1).join('\n'), {
      ...CSV,
      delimiter: header.delimiter,
      skip_empty_lines: true,
      skip_records_with_empty_values: true,
    });
    if (rows.length === 0) throw new Error('it has no row below its header');
    const uneven = rows.find((row) => row.length < columns.length || row.slice(columns.length).some(Boolean));
    if (uneven) {
      throw new Error(
        `the row "${excerpt(uneven.join(header.delimiter))}" does not have a cell for each of ${excerpt(columns.join(', '))}`,
      );
    }
    // A separator at the end of each line leaves an empty cell.
    for (const row of rows) row.length = columns.length;
    if (beginsWithUnits(rows)) {
      throw new Error(
        `the row "${rows[0]?.join(header.delimiter)}" below the header looks like units or a second header, since the others hold numbers. Remove it, or move it down if it is a job`,
      );
    }
    if (endsWithTotal(rows))
      throw new Error('its last row looks like a total. Remove it, or move it up if it is a job');
    return { columns, rows };
  } catch (error) {
    throw new InputError(`${file}: ${messageOf(error)}`);
  }
}

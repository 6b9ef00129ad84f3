/** A list of files with their storages, as CSV, JSON or one name a line. */
import { existsSync } from 'node:fs';
import { dirname, extname, isAbsolute, resolve } from 'node:path';
import { parse } from 'csv-parse/sync';
import { z } from 'zod';
import { InputError, messageOf } from '../model/errors.js';
import { MAX_CATALOGUE_BYTES, MAX_COLUMNS, MAX_PATH_LENGTH } from '../model/limits.js';
import { DELIMITERS, jsonShape, tableShape } from './shape.js';
import { filledText, text, wholeNumber } from './spec-fields.js';
import { TOTAL } from './table.js';
import { readText } from './text.js';

const COLUMN_NAMES: Record<string, RegExp> = {
  file: /^(file|filename|lfn|logicalfilename|path|name)$/,
  size: /^(size|filesize|bytes)$/,
  events: /^(events|nevents|eventcount)$/,
  storages: /^(storages?|nodes?|rses?|locations?|sites?)$/,
  block: /^block(name)?$/,
  dataset: /^dataset$/,
  parents: /^parents?$/,
};

function columnOf(title: string): string | undefined {
  const plain = title.toLowerCase().replace(/[^a-z]/g, '');
  return Object.keys(COLUMN_NAMES).find((column) => COLUMN_NAMES[column]?.test(plain));
}

const names = z.union([
  z.array(filledText),
  text.transform((cell) => cell.split(/[\s,;|]+/).filter(Boolean)),
]);
const count = wholeNumber(0, Number.MAX_SAFE_INTEGER);

const rowSchema = z.object({
  file: z
    .string({ error: 'is missing.' })
    .max(MAX_PATH_LENGTH, `must be at most ${MAX_PATH_LENGTH} characters long.`)
    .regex(/^[^\r\n\0]+$/, 'must be on one line.')
    .refine(
      (name) => !TOTAL.test(name) && !name.startsWith('```'),
      'is a total or a code fence, not a file. Remove that line.',
    ),
  size: count.optional(),
  events: count.optional(),
  storages: names.optional(),
  block: text.optional(),
  dataset: text.optional(),
  parents: names.optional(),
});

export type CatalogueRow = z.output<typeof rowSchema>;

interface RawRow {
  readonly place: string;
  readonly cells: readonly (readonly [title: string, value: unknown])[];
}

export async function readCatalogueFile(file: string): Promise<CatalogueRow[]> {
  const content = await readText(file, MAX_CATALOGUE_BYTES, isJson(file) ? jsonShape : tableShape);
  const seen = new Map<string, string>();
  const rows = rawRows(file, content).map(({ place, cells }) => {
    const values = cells.flatMap(([column, value]) =>
      (value ?? '') === '' && column !== 'storages' ? [] : [[column, value ?? '']],
    );
    const result = rowSchema.safeParse(Object.fromEntries(values));
    if (!result.success)
      throw new InputError(
        `${place}: ${String(result.error.issues[0]?.path[0])}: ${result.error.issues[0]?.message}`,
      );
    const earlier = seen.get(result.data.file);
    if (earlier)
      throw new InputError(
        `${place}: ${result.data.file} is also at ${earlier}. List a file once, with all its storages.`,
      );
    seen.set(result.data.file, place);
    return {
      ...result.data,
      file: nearCatalogue(file, result.data.file),
      parents: result.data.parents?.map((name) => nearCatalogue(file, name)),
    };
  });
  if (rows.length === 0) throw new InputError(`${file}: lists no file`);
  return rows;
}

/** Jobs run elsewhere, so a relative name that is a file beside the catalogue becomes absolute. */
function nearCatalogue(catalogue: string, name: string): string {
  const path = resolve(dirname(catalogue), name);
  return !isAbsolute(name) && existsSync(path) ? path : name;
}

function isJson(file: string): boolean {
  return extname(file).toLowerCase() === '.json';
}

function rawRows(file: string, content: string): RawRow[] {
  try {
    if (isJson(file)) return jsonRows(file, content);
    const lines = content.split('\n');
    const isList = !/^\.[ct]sv$/i.test(extname(file));
    return tableRows(file, lines) ?? (isList ? listRows(file, lines) : noHeader());
  } catch (error) {
    throw new InputError(`${file}: ${messageOf(error)}`);
  }
}

function noHeader(): never {
  throw new Error('no line names the columns. Begin with: file,size,events,storages');
}

function knownCells(cells: readonly (readonly [string, unknown])[]): RawRow['cells'] {
  const known = cells.flatMap(([title, value]) =>
    [columnOf(title)].flatMap((column) => (column ? [[column, value] as const] : [])),
  );
  const repeated = known.find(
    ([column], position) => known.findIndex(([other]) => other === column) < position,
  );
  if (repeated) throw new Error(`two columns both mean "${repeated[0]}". Rename one.`);
  return known;
}

const entrySchema = z.union([
  z.string().transform((name) => ({ file: name })),
  z.record(z.string(), z.unknown()),
]);

function jsonRows(file: string, content: string): RawRow[] {
  const items: unknown = JSON.parse(content);
  const misshapen = (): never => {
    throw new Error('must be a list such as [{"file": "a.root", "storages": ["T2_CH_CERN"]}]');
  };
  return (Array.isArray(items) ? items : misshapen()).map((item, index) => ({
    place: `${file}: entry ${index + 1}`,
    cells: knownCells(Object.entries(entrySchema.safeParse(item).data ?? misshapen())),
  }));
}

function listRows(file: string, lines: readonly string[]): RawRow[] {
  const rows = lines.map((line, index) => ({ place: `${file}:${index + 1}`, name: line.trim() }));
  return rows
    .filter(({ name }) => name !== '' && !name.startsWith('#'))
    .map(({ place, name }) => ({ place, cells: [['file', name]] }));
}

const TITLE_LINES = 20;

/** The header is the line that names most columns, so titles may stand above it. Its separator is the table's. */
function tableRows(file: string, lines: readonly string[]): RawRow[] | undefined {
  const candidates = lines.slice(0, TITLE_LINES).flatMap((line, index) =>
    DELIMITERS.map((delimiter) => ({
      index,
      delimiter,
      columns: line
        .split(delimiter, MAX_COLUMNS)
        .map((title) => (/[./\d]/.test(title) ? undefined : columnOf(title))),
    })),
  );
  const known = ({ columns }: (typeof candidates)[number]): number => columns.filter(Boolean).length;
  const [header] = candidates
    .filter(({ columns }) => columns.includes('file'))
    .toSorted((a, b) => known(b) - known(a));
  if (!header) return undefined;

  const options = {
    delimiter: header.delimiter,
    trim: true,
    relax_column_count: true,
    skip_records_with_empty_values: true,
    comment: '#',
    comment_no_infix: true,
    info: true,
  };
  const [titles, ...records] = parse(lines.slice(header.index).join('\n'), options) as unknown as {
    record: string[];
    info: { lines: number };
  }[];
  const columns = knownCells(titles?.record.map((title, position) => [title, position]) ?? []);
  return records.map(({ record, info }) => {
    const line = header.index + info.lines;
    if (record.slice(titles?.record.length).some(Boolean)) {
      throw new Error(`line ${line} has more cells than the header. Separate several storages with blanks.`);
    }
    return {
      place: `${file}:${line}`,
      cells: columns.map(([column, position]) => [column, record[Number(position)]]),
    };
  });
}

/** A request's table is part of its snapshot, in pages, so that a bulk reads only its own rows. */
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { chunks } from '../model/collections.js';
import type { RequestLayout } from '../model/layout.js';
import type { Table } from '../model/table.js';
import { publish } from '../system/files.js';

const ROWS_PER_PAGE = 10_000;

const pageFile = (layout: RequestLayout, page: number): string =>
  join(layout.snapshot, 'rows', `${page}.json`);

/** The first `saved` rows are on disk already. */
export async function saveRows(layout: RequestLayout, rows: Table['rows'], saved: number = 0): Promise<void> {
  for (const [page, some] of chunks(rows, ROWS_PER_PAGE).entries()) {
    if ((page + 1) * ROWS_PER_PAGE > saved)
      await publish(pageFile(layout, page), (file) => writeFile(file, JSON.stringify(some)));
  }
}

export async function readRows(
  layout: RequestLayout,
  jobs: readonly number[],
): Promise<Map<number, readonly string[]>> {
  const pageOf = (job: number): number => Math.floor(job / ROWS_PER_PAGE);
  const pages = new Map<number, Table['rows']>();
  for (const page of new Set(jobs.map(pageOf)))
    pages.set(page, JSON.parse(await readFile(pageFile(layout, page), 'utf8')) as Table['rows']);
  return new Map(jobs.map((job) => [job, pages.get(pageOf(job))?.[job % ROWS_PER_PAGE] ?? []]));
}

/** Results go to standard output; progress and messages to standard error. */
import { once } from 'node:events';
import { InvalidArgumentError } from 'commander';
import { Bulkflow } from '../client.js';
import { printable, printableLines } from '../system/text.js';

export const EXIT = { done: 0, jobsFailed: 1, badInput: 2, unavailable: 3, interrupted: 130 } as const;

/** A message may quote a scheduler or a node. */
export function tell(message: string): void {
  process.stderr.write(`${printableLines(message)}\n`);
}

/** Waits for a slow reader, so that a long listing does not pile up in memory. */
export async function print(text: string, ending: string = '\n'): Promise<void> {
  if (!process.stdout.write(text + ending)) await once(process.stdout, 'drain');
}

export function printJson(value: unknown): Promise<void> {
  return print(JSON.stringify(value, null, 2));
}

/** One item a line, as it comes. */
export async function printJsonArray(items: AsyncIterable<unknown>): Promise<void> {
  let before = '[\n';
  for await (const item of items) {
    await print(before + JSON.stringify(item), '');
    before = ',\n';
  }
  await print(before === '[\n' ? '[]' : '\n]');
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

export function columns(cells: readonly (string | number)[], widths: readonly number[]): string {
  return cells
    .map((cell, column) => printable(String(cell)).padEnd(widths[column] ?? 0))
    .join('  ')
    .trimEnd();
}

export function table(rows: readonly (readonly (string | number)[])[]): string {
  const widths = (rows[0] ?? []).map((_, column) =>
    Math.max(...rows.map((row) => String(row[column]).length)),
  );
  return rows.map((row) => columns(row, widths)).join('\n');
}

export function example(...lines: string[]): string {
  return `\nExample:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}

export function wholeNumber(typed: string): number {
  if (!/^\d+$/.test(typed)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(typed);
}

export async function withBulkflow(use: (bulkflow: Bulkflow) => Promise<void>): Promise<void> {
  const bulkflow = await Bulkflow.open({ onMessage: tell });
  try {
    await use(bulkflow);
  } finally {
    await bulkflow.close();
  }
}

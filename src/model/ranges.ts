/** Job numbers as people write them: `3,7-12`. */
import { toRuns } from './collections.js';
import { InputError } from './errors.js';

export function formatRanges(ascending: readonly number[]): string {
  return toRuns(ascending)
    .map(([first, count]) => (count === 1 ? first : `${first}-${first + count - 1}`))
    .join();
}

/** Gives the jobs in ascending order, each once. */
export function parseRanges(text: string, jobCount: number): number[] {
  const jobs = new Set<number>();
  for (const part of text.split(',')) {
    const [, first, last = first] = /^\s*(\d+)(?:\s*-\s*(\d+))?\s*$/.exec(part) ?? [];
    if (first === undefined || Number(first) > Number(last))
      throw new InputError(`"${part}" is not a job or a range. Write them as 3,7-12.`);
    if (Number(last) >= jobCount)
      throw new InputError(`There is no job ${last}: the request has ${jobCount}, counted from 0.`);
    for (let job = Number(first); job <= Number(last); job++) jobs.add(job);
  }
  return [...jobs].toSorted((a, b) => a - b);
}

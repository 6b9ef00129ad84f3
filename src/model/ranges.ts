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
  const ranges = text.split(',').map((part) => {
    const [, first, last = first] = /^\s*(\d+)(?:\s*-\s*(\d+))?\s*$/.exec(part) ?? [];
    if (first === undefined || Number(first) > Number(last))
      throw new InputError(`"${part}" is not a job or a range. Write them as 3,7-12.`);
    if (Number(last) >= jobCount)
      throw new InputError(`There is no job ${last}: the request has ${jobCount}, counted from 0.`);
    return { first: Number(first), last: Number(last) };
  });
  const jobs: number[] = [];
  for (const { first, last } of ranges.toSorted((a, b) => a.first - b.first)) {
    for (let job = Math.max(first, (jobs.at(-1) ?? -1) + 1); job <= last; job++) jobs.push(job);
  }
  return jobs;
}

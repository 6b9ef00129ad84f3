/** Numbers as the terminal and the report page show them. */
import prettyMs from 'pretty-ms';
import type { FinalState } from '../model/states.js';

export function duration(ms: number): string {
  return prettyMs(ms, { unitCount: 2, secondsDecimalDigits: ms < 12_000 ? 1 : 0 }).replace(/^0ms$/, '0s');
}

/** In the shortest unit of time in which a job ends. */
export function rate(jobsPerSecond: number): string {
  const [unit, seconds] = jobsPerSecond >= 1 ? ['s', 1] : jobsPerSecond >= 1 / 60 ? ['min', 60] : ['h', 3600];
  return `${Number((jobsPerSecond * seconds).toPrecision(2))} jobs/${unit}`;
}

/** Never 0% or 100% unless it is exactly that. */
export function percent(part: number, whole: number): string {
  if (part === 0) return '0%';
  if (part === whole) return '100%';
  const share = (100 * part) / whole;
  return share < 0.1 ? '<0.1%' : `${Math.min(share, 99.9).toFixed(1)}%`;
}

/** Cuts a long list such as `3,7-12` at a comma. */
export function shortRanges(jobs: string, length: number = 200): string {
  return jobs.length > length ? `${jobs.slice(0, jobs.lastIndexOf(',', length))},...` : jobs;
}

export function jobsEnded({ succeeded, failed, killed }: Readonly<Record<FinalState, number>>): number {
  return succeeded + failed + killed;
}

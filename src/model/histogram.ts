/** Run times, binned for people to read. */
import { range } from './collections.js';

export interface RunTimeCount {
  readonly ms: number;
  readonly succeeded: number;
  readonly failed: number;
}

export interface RunTimeBin {
  readonly fromMs: number;
  /** `null` for a last bin that holds all longer runs. */
  readonly toMs: number | null;
  readonly succeeded: number;
  readonly failed: number;
}

const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];
const MAX_BINS = 24;
const WIDTHS_MS = [
  ...[0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30].map((seconds) => seconds * SECOND),
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * MINUTE),
  ...[1, 2, 6, 12].map((hours) => hours * HOUR),
];

/** The ledger rounds run times down to these steps. Each divides every bin width that reaches that far. */
export const RESOLUTIONS = [
  { fromMs: 12 * HOUR, stepMs: 10 * MINUTE },
  { fromMs: 12 * MINUTE, stepMs: MINUTE },
  { fromMs: 12 * SECOND, stepMs: SECOND },
  { fromMs: 0, stepMs: 100 },
] as const;

function total(counts: readonly RunTimeCount[], outcome: 'succeeded' | 'failed'): number {
  return counts.reduce((sum, count) => sum + count[outcome], 0);
}

/** The time that this share of the attempts did not pass. The counts ascend by time. */
export function quantile(counts: readonly RunTimeCount[], share: number): number | null {
  let left = share * (total(counts, 'succeeded') + total(counts, 'failed'));
  return counts.find(({ succeeded, failed }) => (left -= succeeded + failed) <= 0)?.ms ?? null;
}

/** Equal bins from zero. The slowest hundredth may share the last, so that one straggler does not squash the rest. */
export function binRunTimes(counts: readonly RunTimeCount[]): RunTimeBin[] {
  const reach = quantile(counts, 0.99);
  if (reach === null) return [];
  const width = WIDTHS_MS.find((candidate) => reach < candidate * MAX_BINS) ?? 24 * HOUR;
  const last = Math.min(Math.floor((counts.at(-1)?.ms ?? 0) / width), MAX_BINS);
  return range(last + 1).map((bin) => {
    const fromMs = bin * width;
    const toMs = bin < MAX_BINS ? fromMs + width : null;
    const inside = counts.filter(({ ms }) => ms >= fromMs && ms < (toMs ?? Infinity));
    return { fromMs, toMs, succeeded: total(inside, 'succeeded'), failed: total(inside, 'failed') };
  });
}

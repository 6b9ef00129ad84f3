/** Accepted files are gathered into blocks, which are what catalogues know. */
import type { StorageNode } from './site-map.js';

export interface PublishedFile {
  readonly name: string;
  readonly size: number;
  readonly events?: number;
  /** POSIX `cksum`, in decimal. */
  readonly cksum?: string;
  /** Eight hexadecimal digits. */
  readonly adler32?: string;
  readonly parents: readonly string[];
  readonly lumis: readonly (readonly [run: number, lumi: number])[];
}

export interface OutputBlock {
  /** The dataset, `#` and a UUID. */
  readonly name: string;
  readonly dataset: string;
  readonly storage: StorageNode;
  readonly files: readonly PublishedFile[];
}

export interface Subscription {
  readonly node: StorageNode;
  /** The node keeps the lasting copy, on tape. */
  readonly custodial: boolean;
}

export interface BlockLimits {
  readonly files: number;
  readonly events: number;
  readonly bytes: number;
  readonly ageMs: number;
}

export type BlockTotals = Omit<BlockLimits, 'ageMs'>;

/** WMAgent's defaults. */
export const DEFAULT_BLOCK_LIMITS: BlockLimits = {
  files: 500,
  events: 25_000_000,
  bytes: 5e12,
  ageMs: 66_400_000,
};

export function withFile(totals: BlockTotals, file: Pick<PublishedFile, 'size' | 'events'>): BlockTotals {
  return {
    files: totals.files + 1,
    events: totals.events + (file.events ?? 0),
    bytes: totals.bytes + file.size,
  };
}

export function isOver(totals: BlockTotals, limits: BlockLimits): boolean {
  return totals.files > limits.files || totals.events > limits.events || totals.bytes > limits.bytes;
}

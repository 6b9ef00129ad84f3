import type { Location } from '../model/matching.js';
import type { InputFile } from '../model/splitting.js';
import type { BlockRef } from '../model/work.js';

export interface ListedBlock extends BlockRef {
  /** Given where listing the block has already read its files. */
  readonly files?: readonly InputFile[];
}

export interface BlockContents {
  readonly files: readonly InputFile[];
  readonly parents: readonly BlockRef[];
}

/** An `Error` is a failed look-up, which says nothing about the block. `null` is a file that is read in place. */
export type Locations = ReadonlyMap<string, Location | null | Error>;

/** Which files exist, and where they are. */
export interface Catalogue {
  /** By name. Empty for a dataset that it does not know. */
  blocks(dataset: string | undefined): Promise<ListedBlock[]>;
  /** The valid files, by name. */
  contents(block: ListedBlock, withParents: boolean): Promise<BlockContents>;
  locate(blocks: readonly BlockRef[]): Promise<Locations>;
}

/** Leaves out blocks that it has never heard of. */
export interface ReplicaService {
  locate(blocks: readonly string[]): Promise<ReadonlyMap<string, Location | Error>>;
}

export function locationOf(
  copies: readonly { readonly storage: string; readonly isComplete: boolean }[],
): Location {
  const storagesThat = (areComplete: boolean): string[] =>
    [
      ...new Set(copies.filter(({ isComplete }) => isComplete === areComplete).map(({ storage }) => storage)),
    ].toSorted();
  const storages = storagesThat(true);
  return { storages, incomplete: storagesThat(false).filter((storage) => !storages.includes(storage)) };
}

export function byName<Item extends { readonly name: string }>(items: readonly Item[]): Item[] {
  return items.toSorted((a, b) => (a.name < b.name ? -1 : 1));
}

export function asError(error: unknown): Error {
  return error instanceof Error ? error : new Error(String(error));
}

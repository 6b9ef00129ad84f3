/** The embedded default: a catalogue that is a file. */
import { stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { readCatalogueFile, type CatalogueRow } from '../formats/catalogue-file.js';
import { groupBy } from '../model/collections.js';
import type { Location } from '../model/matching.js';
import type { BlockRef } from '../model/work.js';
import { asError, byName, locationOf, type Catalogue } from './catalogue.js';

/** Without a file, the blocks that it is asked about are plain files, which jobs read in place. */
export function fileCatalogue(file: string | undefined): Catalogue {
  let cached: { readonly version: string; readonly rows: ReadonlyMap<string, CatalogueRow> } | undefined;

  async function currentRows(): Promise<ReadonlyMap<string, CatalogueRow>> {
    if (file === undefined) return new Map();
    const version = await stat(file).then(
      ({ mtimeMs, size }) => `${mtimeMs} ${size}`,
      () => '',
    );
    if (cached?.version !== version)
      cached = { version, rows: new Map((await readCatalogueFile(file)).map((row) => [row.file, row])) };
    return cached.rows;
  }

  /** A block is complete where all its files are. */
  function locateIn(rows: ReadonlyMap<string, CatalogueRow>, { members = [] }: BlockRef): Location {
    const holders = groupBy(
      members.flatMap((name) => [...new Set(rows.get(name)?.storages)]),
      (storage) => storage,
    );
    return locationOf(
      [...holders].map(([storage, held]) => ({ storage, isComplete: held.length === members.length })),
    );
  }

  return {
    async blocks(dataset) {
      const all = [...(await currentRows()).values()];
      const isFiltered = dataset !== undefined && all.some((row) => row.dataset !== undefined);
      const rows = isFiltered ? all.filter((row) => row.dataset === dataset) : all;
      const hasStorages = all.some((row) => row.storages);
      // Files that name no block form one with the others that lie in the same places.
      const groups = groupBy(rows, (row) => row.block ?? `\n${row.storages?.toSorted().join()}`);
      const blocks = [...groups].map(([key, members], number) => ({
        name: key.startsWith('\n') ? `${dataset ?? basename(file ?? '')}#${number + 1}` : key,
        members: hasStorages ? members.map((row) => row.file) : undefined,
        files: members.map(({ file: name, size, events, parents }) => ({ name, size, events, parents })),
      }));
      return byName(blocks);
    },

    contents({ name, members, files = [] }, withParents) {
      if (!withParents)
        return Promise.resolve({
          files: files.map((entry) => ({ ...entry, parents: undefined })),
          parents: [],
        });
      const parents = [...new Set(files.flatMap((entry) => entry.parents ?? []))];
      return Promise.resolve({
        files,
        parents: members && parents.length > 0 ? [{ name: `the parents of ${name}`, members: parents }] : [],
      });
    },

    async locate(blocks) {
      const rows = blocks.some(({ members }) => members)
        ? await currentRows().catch(asError)
        : new Map<string, CatalogueRow>();
      return new Map(
        blocks.map((block) => [
          block.name,
          rows instanceof Error ? rows : block.members ? locateIn(rows, block) : null,
        ]),
      );
    },
  };
}

// The blocks that exist, held as DBS rows, and where they are.
const CREATED = 1321041618;

export const datasetOf = (block) => block.split('#')[0];

/** A map by block name that also lists a dataset's blocks without a scan. */
export class BlockMap extends Map {
  #datasets = new Map();

  set(name, value) {
    const dataset = datasetOf(name);
    if (!this.#datasets.has(dataset)) this.#datasets.set(dataset, new Set());
    this.#datasets.get(dataset).add(name);
    return super.set(name, value);
  }

  namesIn(dataset) {
    return [...(this.#datasets.get(dataset) ?? [])];
  }

  /** Takes a block name, `<dataset>#%`, or any pattern with the wildcards `*` and `%`. */
  namesLike(pattern) {
    if (!/[*%]/.test(pattern)) return this.has(pattern) ? [pattern] : [];
    if (/^[^*%#]+#[*%]$/.test(pattern)) return this.namesIn(datasetOf(pattern));
    const expression = new RegExp(`^${pattern.replace(/[^\w*%]/g, '\\$&').replace(/[*%]/g, '.*')}$`);
    return [...this.keys()].filter((name) => expression.test(name));
  }
}

export function createCatalogue() {
  const blocks = new BlockMap();
  const replicas = new BlockMap();
  let lastId = 0;

  function addBlock({ name, origin = 'UNKNOWN', files, parentBlocks = [] }) {
    const common = { block_id: ++lastId, block_name: name, dataset: datasetOf(name), creation_date: CREATED };
    blocks.set(name, {
      added: true,
      row: {
        ...common,
        block_size: files.reduce((sum, file) => sum + file.size, 0),
        file_count: files.length,
        open_for_writing: 0,
        origin_site_name: origin,
      },
      files: files.map(({ name: lfn, size, events, valid = true, cksum, adler32 }) => ({
        logical_file_name: lfn,
        file_id: ++lastId,
        file_size: size,
        event_count: events,
        is_file_valid: valid ? 1 : 0,
        file_type: 'EDM',
        check_sum: cksum ?? String(lastId),
        adler32: adler32 ?? lastId.toString(16),
        md5: 'NOTSET',
        ...common,
      })),
      fileparents: files.flatMap(({ name: lfn, parents = [] }) =>
        parents.map((parent) => ({ logical_file_name: lfn, parent_logical_file_name: parent })),
      ),
      blockparents: parentBlocks.map((parent) => ({ this_block_name: name, parent_block_name: parent })),
    });
  }

  /** A block can have replicas without being in DBS, and then gets a made-up size. */
  function sizeOf(name) {
    const row = blocks.get(name)?.row;
    return { files: row?.file_count ?? 2, bytes: row?.block_size ?? 2000 };
  }

  function setReplicas(block, list) {
    replicas.set(
      block,
      list.map((replica) => ({
        complete: true,
        ...(typeof replica === 'string' ? { node: replica } : replica),
      })),
    );
  }

  function addReplica(block, node) {
    setReplicas(block, [...(replicas.get(block) ?? []).filter((replica) => replica.node !== node), node]);
  }

  /** An incomplete replica holds half of the block. */
  function replicasOf(name) {
    const { files, bytes } = sizeOf(name);
    return (replicas.get(name) ?? []).map(({ node, complete }) => {
      const held = complete ? files : Math.floor(files / 2);
      return {
        node,
        complete,
        files: held,
        bytes: complete ? bytes : Math.floor((bytes * held) / (files || 1)),
      };
    });
  }

  return { blocks, replicas, addBlock, setReplicas, addReplica, sizeOf, replicasOf };
}

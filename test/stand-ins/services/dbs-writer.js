// Made up from the reference: which parts are required, and the wording of refusals.
const PARTS = [
  'block',
  'files',
  'dataset',
  'primds',
  'processing_era',
  'acquisition_era',
  'dataset_conf_list',
];

/** Only the lexicon's form for users' files is held to. */
const USER_FILE = /^\/store\/user\/[\w.-]+\/[a-zA-Z][\w-]*(\/[\w-]+){2,}\.root$/;

/** Gives `bulkblocks`, which returns why it refuses a block, or nothing. */
export function createDbsWriter({ blocks, addBlock }, registered) {
  return (bulk) => {
    const lacking = PARTS.find((part) => !bulk[part]);
    if (lacking) return { message: `${lacking} is required` };
    const { block_name: name, origin_site_name: origin } = bulk.block;
    if (blocks.has(name)) return { code: 200, message: `Block ${name} already exists` };
    if (
      bulk.files.some(({ logical_file_name: lfn }) => lfn.startsWith('/store/user/') && !USER_FILE.test(lfn))
    )
      return { message: 'invalid pattern for key=logical_file_name' };

    const blockOf = new Map(
      [...blocks].flatMap(([block, { files }]) => files.map((file) => [file.logical_file_name, block])),
    );
    const links = bulk.file_parent_list ?? [];
    const parents = links.map((link) => link.parent_logical_file_name);
    const unknown = parents.find((parent) => !blockOf.has(parent));
    if (unknown) return { code: 202, message: `parent file ${unknown} does not exist` };

    const files = bulk.files.map((file) => ({
      name: file.logical_file_name,
      size: file.file_size,
      events: file.event_count,
      cksum: file.check_sum,
      adler32: file.adler32,
      parents: links
        .filter((link) => (link.this_logical_file_name ?? link.logical_file_name) === file.logical_file_name)
        .map((link) => link.parent_logical_file_name),
    }));
    addBlock({
      name,
      origin,
      files,
      parentBlocks: [...new Set(parents.map((parent) => blockOf.get(parent)))],
    });
    registered.dbs.push({ name, origin, files: files.map((file) => file.name) });
    return undefined;
  };
}

/** A closed block goes to DBS whole, in one call. */
import { z } from 'zod';
import type { OutputBlock, PublishedFile } from '../model/output-blocks.js';
import { json, withQuery, writeUnlessDone, type HttpService } from './http.js';
import type { Registrar } from './registrar.js';

const blockRows = z.array(z.object({ block_name: z.string() }));

/** DBS insists on a CMSSW configuration, which a job that runs any program does not have. */
const CONFIGURATION = {
  app_name: 'bulkflow',
  release_version: 'NOTSET',
  pset_hash: 'NOTSET',
  global_tag: 'NOTSET',
  output_module_label: 'output',
};

export function dbsRegistrar(readerUrl: string, http: HttpService): Registrar {
  const writerUrl = readerUrl.replace(/\bDBSReader(?=\/?$)/, 'DBSWriter');

  async function has(block_name: string): Promise<boolean> {
    const url = withQuery(`${readerUrl}/blocks`, { block_name });
    return (await http.call({ url, read: json(blockRows) })).length > 0;
  }

  return {
    register: (block) =>
      writeUnlessDone(
        () => has(block.name),
        () =>
          http.call({
            url: `${writerUrl}/bulkblocks`,
            headers: { 'content-type': 'application/json' },
            body: JSON.stringify(bulkBlock(block)),
            // The Go server answers with an empty list, and the Python server with null.
            read: json(z.array(z.unknown()).nullable()),
          }),
      ),
  };
}

function bulkBlock({ name, dataset, storage, files }: OutputBlock): object {
  return {
    ...datasetParts(dataset),
    block: {
      block_name: name,
      origin_site_name: storage,
      open_for_writing: 0,
      file_count: files.length,
      block_size: files.reduce((sum, file) => sum + file.size, 0),
    },
    files: files.map(fileRow),
    dataset_conf_list: [CONFIGURATION],
    file_conf_list: files.map((file) => ({ ...CONFIGURATION, lfn: file.name })),
    file_parent_list: files.flatMap((file) =>
      file.parents.map((parent) => ({ this_logical_file_name: file.name, parent_logical_file_name: parent })),
    ),
  };
}

/** By convention a dataset is `/<primary>/<era>-<processing>-v<version>/<tier>`. */
function datasetParts(dataset: string): object {
  const [, primary = '', processed = '', tier = ''] = dataset.split('/');
  return {
    primds: { primary_ds_name: primary, primary_ds_type: /SIM|GEN|LHE/.test(tier) ? 'mc' : 'data' },
    acquisition_era: {
      acquisition_era_name: processed.split('-')[0],
      start_date: Math.floor(Date.now() / 1000),
    },
    processing_era: { processing_version: Number(/-v(\d+)$/.exec(processed)?.[1] ?? 1) },
    dataset: {
      dataset,
      processed_ds_name: processed,
      data_tier_name: tier,
      // Readers see only valid datasets, unless they ask for others.
      dataset_access_type: 'VALID',
      physics_group_name: 'NoGroup',
    },
  };
}

function fileRow(file: PublishedFile): object {
  return {
    logical_file_name: file.name,
    file_size: file.size,
    event_count: file.events ?? 0,
    check_sum: file.cksum ?? 'NOTSET',
    adler32: file.adler32 ?? 'NOTSET',
    file_type: 'EDM',
    is_file_valid: 1,
    file_lumi_list: file.lumis.map(([run_num, lumi_section_num]) => ({ run_num, lumi_section_num })),
  };
}

// Recorded calls are replayed, and other calls on recorded blocks are answered from the recorded rows.
// Made up from the reference: error bodies, the rows of added blocks and the detail of `datasets`.
import { datasetOf } from './catalogue.js';
import { createDbsWriter } from './dbs-writer.js';
import { json } from './replies.js';
import { readSample } from './samples.js';

const RECORDINGS = {
  global: ['cosmics-reco', 'cosmics-raw', 'highpileup-raw', 'cosmics-2015-block', 'empty-and-refused'],
  phys03: ['blockorigin-phys03'],
};
const DATASET = /^\/[\w-]{1,99}\/[\w.-]{1,199}\/[A-Z0-9-]{1,99}$/;
const BLOCK = /^\/[\w-]{1,99}\/[\w.-]{1,199}\/[A-Z0-9-]{1,99}#[\w.-]{1,100}$/;

const isOn = (flag) => /^(1|true)$/i.test(String(flag));

function keyOf(api, { detail, ...params }) {
  const pairs = Object.entries(params).map(([name, value]) => `${name}=${String(value)}`);
  return [api === 'fileArray' ? 'files' : api, isOn(detail), ...pairs.sort()].join('&');
}

function refuse({ method, url }, message, status = 400, code = 118) {
  const error = { code, reason: message, message, function: 'dbs.stand-in', stacktrace: '' };
  const http = { method, code: status, path: url.pathname };
  return json([{ error, http, exception: status, type: 'HTTPError', message }], status);
}

function fileRows(blocks, { validFileOnly, detail }) {
  return blocks
    .flatMap((block) => block.files)
    .filter((file) => file.is_file_valid || !isOn(validFileOnly))
    .map((file) => (isOn(detail) ? file : { logical_file_name: file.logical_file_name }));
}

const CALLS = {
  datasets: (blocks, { detail }) =>
    [...new Set(blocks.map(({ row }) => row.dataset))].map((dataset) => ({
      dataset,
      ...(isOn(detail) && { dataset_access_type: 'VALID', data_tier_name: dataset.split('/')[3] }),
    })),
  blocks: (blocks, { detail }) =>
    blocks.map(({ row }) => (isOn(detail) ? row : { block_name: row.block_name })),
  files: fileRows,
  fileArray: fileRows,
  fileparents: (blocks) => blocks.flatMap((block) => block.fileparents),
  blockparents: (blocks) => blocks.flatMap((block) => block.blockparents),
  blockorigin: (blocks) => blocks.map(({ row: { block_id: _block, dataset_id: _dataset, ...row } }) => row),
};

function addRecordedRows(blocks, calls) {
  const answered = calls.filter(({ reply }) => reply?.length);
  for (const row of answered.flatMap(({ reply }) => reply)) {
    if ('origin_site_name' in row)
      blocks.set(row.block_name, { row, files: [], fileparents: [], blockparents: [] });
  }
  for (const { api, params, reply } of answered) {
    const block = blocks.get(params.block_name);
    if (block && api === 'fileArray' && params.detail) block.files = reply;
    if (block && (api === 'fileparents' || api === 'blockparents')) block[api] = reply;
  }
}

export function createDbs(catalogue, samples, registered) {
  const { blocks } = catalogue;
  const bulkblocks = createDbsWriter(catalogue, registered);
  const recorded = new Map();
  for (const [instance, names] of Object.entries(samples ? RECORDINGS : {})) {
    const calls = names.flatMap((name) => readSample(samples, 'dbs', name));
    addRecordedRows(blocks, calls);
    for (const call of calls) recorded.set(`${instance}/${keyOf(call.api, call.params)}`, call);
  }

  function answer(request, instance, api, params) {
    const [blockNames, datasets] = [params.block_name, params.dataset].map((value) => [value ?? []].flat());
    const names = blockNames.length ? blockNames : datasets.flatMap((dataset) => blocks.namesIn(dataset));
    const found = names
      .filter((name) => blocks.has(name) && (!datasets.length || datasets.includes(datasetOf(name))))
      .map((name) => blocks.get(name));

    const key = keyOf(api, params);
    const call = recorded.get(`${instance}/${key}`) ?? recorded.get(`global/${key}`);
    // A recording would hide a block that a test has added.
    if (call && !found.some((block) => block.added)) {
      return call.httpError ? refuse(request, 'invalid parameter(s)') : json(call.reply);
    }
    if (!Object.hasOwn(CALLS, api)) return refuse(request, `no such API: ${api}`, 404);
    if (!blockNames.length && !datasets.length) return refuse(request, 'give dataset or block_name');
    if (api === 'blockorigin' && blockNames.length > 1) return refuse(request, 'a list is not allowed');
    if (!blockNames.every((name) => BLOCK.test(name)) || !datasets.every((name) => DATASET.test(name))) {
      return refuse(request, 'invalid parameter(s)');
    }
    return json(CALLS[api](found, params));
  }

  function write(request, bulk) {
    if (!BLOCK.test(bulk.block?.block_name)) return refuse(request, 'invalid parameter(s)');
    const refusal = bulkblocks(bulk);
    return refusal ? refuse(request, refusal.message, 400, refusal.code) : json([]);
  }

  return (request) => {
    const { method, url, headers, body } = request;
    const [, instance, role, api] =
      /^\/dbs\/prod\/(global|phys03)\/DBS(Reader|Writer)\/(\w+)\/?$/.exec(url.pathname) ?? [];
    if (!api || (api === 'bulkblocks' && role !== 'Writer')) return refuse(request, 'not found', 404);
    if (method === 'GET' && api !== 'fileArray') {
      const query = url.searchParams;
      const valueOf = (name) => (query.getAll(name).length > 1 ? query.getAll(name) : query.get(name));
      return answer(
        request,
        instance,
        api,
        Object.fromEntries([...query.keys()].map((name) => [name, valueOf(name)])),
      );
    }
    if (method !== 'POST' || !['fileArray', 'blockparents', 'bulkblocks'].includes(api))
      return refuse(request, 'method not allowed', 405);
    if (!headers['content-type']?.startsWith('application/json'))
      return refuse(request, 'unsupported content type', 415);
    let params;
    try {
      params = { ...JSON.parse(body) };
    } catch {
      return refuse(request, 'the body is not JSON');
    }
    return api === 'bulkblocks' ? write(request, params) : answer(request, instance, api, params);
  };
}

// Replica lines and DIDs copy the shape of recordings. Made up from the reference: login and errors.
import { createHash, randomUUID } from 'node:crypto';
import { json, text } from './replies.js';
import { createRucioWriter, notFound, refuse } from './rucio-writer.js';

export const ACCOUNT = 'bulkflow';
const TOKEN_LIFE_MS = 3_600_000;
const CREATED = 'Thu, 07 May 2020 08:49:50 UTC';

const stream = (rows) =>
  text(rows.map((row) => `${JSON.stringify(row)}\n`).join(''), 200, 'application/x-json-stream');

/** Each of the server's reads has one type, and refuses a client that does not accept it. */
function replyType(call) {
  if (call.startsWith('GET /auth/')) return 'application/octet-stream';
  return call.startsWith('GET /replicas/') ? 'application/x-json-stream' : 'application/json';
}

export function createRucio(catalogue, registered, knownNodes) {
  const { replicas, replicasOf, sizeOf } = catalogue;
  const writer = createRucioWriter(catalogue, registered, knownNodes);
  const tokens = new Set();

  function logIn({ headers, trusted }) {
    const account = headers['x-rucio-account'] ?? ACCOUNT;
    if (!trusted || account !== ACCOUNT) {
      return refuse(
        401,
        'CannotAuthenticate',
        `Cannot authenticate to account ${account} with given credentials`,
      );
    }
    const token = `${account}-${randomUUID()}`;
    tokens.add(token);
    const expires = new Date(Date.now() + TOKEN_LIFE_MS).toUTCString().replace('GMT', 'UTC');
    return {
      status: 200,
      headers: { 'X-Rucio-Auth-Token': token, 'X-Rucio-Auth-Token-Expires': expires },
      body: '',
    };
  }

  function datasetReplicas(name) {
    const size = sizeOf(name);
    return stream(
      replicasOf(name).map(({ node, complete, files, bytes }) => ({
        scope: 'cms',
        name,
        rse: node,
        rse_id: createHash('md5').update(node).digest('hex'),
        state: complete ? 'AVAILABLE' : 'UNAVAILABLE',
        length: size.files,
        available_length: files,
        bytes: size.bytes,
        available_bytes: bytes,
        created_at: CREATED,
        updated_at: CREATED,
        accessed_at: null,
      })),
    );
  }

  function did(name) {
    const common = { scope: 'cms', name, account: ACCOUNT, open: true, monotonic: false, expired_at: null };
    const { type, state } = writer.collections.get(name) ?? {};
    if (state) return json({ ...common, type, open: state.open, length: state.files.length, bytes: null });
    const { files, bytes } = sizeOf(name);
    if (replicas.has(name)) return json({ ...common, type: 'DATASET', length: files, bytes });
    const { length } = replicas.namesIn(name);
    if (length) return json({ ...common, type: 'CONTAINER', length, bytes: null });
    return notFound(name);
  }

  const routes = [
    [/^GET \/replicas\/cms\/(.+)\/datasets$/, datasetReplicas],
    [/^GET \/dids\/cms\/(.+)$/, did],
    ...writer.routes,
  ];

  function handle(request) {
    const call = `${request.method} ${request.url.pathname}`;
    const { accept = '*/*' } = request.headers;
    if (request.method === 'GET' && !accept.includes('*/*') && !accept.includes(replyType(call)))
      return refuse(
        406,
        'UnsupportedRequestedContentType',
        `The requested content type ${accept} is not supported.`,
      );
    if (/^GET \/auth\/x509(_proxy)?$/.test(call)) return logIn(request);
    const token = request.headers['x-rucio-auth-token'];
    if (!token) return refuse(400, 'ValueError', 'Token must be set.');
    if (!tokens.has(token))
      return refuse(401, 'CannotAuthenticate', 'Cannot authenticate with given credentials');
    for (const [pattern, answer] of routes) {
      const match = pattern.exec(call);
      if (match) return answer(decodeURIComponent(match[1] ?? ''), JSON.parse(request.body || '{}'));
    }
    return text('Not Found', 404);
  }

  return { handle, expireTokens: () => tokens.clear() };
}

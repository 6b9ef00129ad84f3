// Made up from the reference: every reply here.
import { randomUUID } from 'node:crypto';
import { json, text } from './replies.js';

const MAX_NAMES = 1000;

export function refuse(status, ExceptionClass, ExceptionMessage) {
  const reply = json({ ExceptionClass, ExceptionMessage }, status, 'application/octet-stream');
  return { ...reply, headers: { ...reply.headers, ExceptionClass } };
}

export const notFound = (name) =>
  refuse(404, 'DataIdentifierNotFound', `Data identifier 'cms:${name}' not found`);
const noRse = (rse) => refuse(404, 'RSENotFound', `RSE '${rse}' cannot be found`);
const tooMany = () => refuse(400, 'InvalidObject', `A list holds more than ${MAX_NAMES} names`);
const isClosed = (name) => refuse(409, 'UnsupportedOperation', `Data identifier 'cms:${name}' is closed`);
const created = () => text('Created', 201);

export function createRucioWriter({ addReplica }, registered, knownNodes) {
  /** Containers and blocks. A block's `state` is its entry in `registered.rucio`. */
  const collections = new Map();
  const rseOfFile = new Map();

  function create(name, { type }) {
    if (collections.has(name))
      return refuse(409, 'DataIdentifierAlreadyExists', `'cms:${name}' already exists`);
    const state = { name, rse: undefined, files: [], open: true };
    collections.set(name, { type, state });
    if (type === 'DATASET') registered.rucio.push(state);
    return created();
  }

  function addReplicas(_, { rse, files }) {
    if (files.length > MAX_NAMES) return tooMany();
    if (!knownNodes().has(rse)) return noRse(rse);
    if (files.some(({ adler32 }) => adler32 !== undefined && !/^[\da-f]{8}$/i.test(adler32)))
      return refuse(400, 'InvalidObject', 'adler32 must have eight digits');
    for (const { name } of files) if (!rseOfFile.has(name)) rseOfFile.set(name, rse);
    return created();
  }

  function attachTo({ name, dids }, ignoreDuplicate) {
    if (dids.length > MAX_NAMES) return tooMany();
    if (!collections.has(name)) return notFound(name);
    const { type, state } = collections.get(name);
    if (!state.open) return isClosed(name);
    const names = dids.map((did) => did.name);
    const unknown = names.find((child) => !(type === 'DATASET' ? rseOfFile : collections).has(child));
    if (unknown) return notFound(unknown);
    const added = names.filter((child) => !state.files.includes(child));
    if (added.length < names.length && !ignoreDuplicate)
      return refuse(409, 'DuplicateContent', 'Already attached');
    state.files.push(...added);
    state.rse ??= rseOfFile.get(names[0]);
    if (state.rse) addReplica(name, state.rse);
    return undefined;
  }

  function attach(_, { attachments, ignore_duplicate }) {
    return attachments.map((attachment) => attachTo(attachment, ignore_duplicate)).find(Boolean) ?? created();
  }

  function close(name) {
    const state = collections.get(name)?.state;
    if (!state) return notFound(name);
    if (!state.open) return isClosed(name);
    state.open = false;
    return text('');
  }

  function addRule(_, { dids: [{ name }], rse_expression: rse }) {
    if (!collections.has(name)) return notFound(name);
    if (!knownNodes().has(rse))
      return refuse(409, 'InvalidRSEExpression', 'The expression gives an empty set');
    if (registered.rules.some((rule) => rule.name === name && rule.rse === rse))
      return refuse(409, 'DuplicateRule', 'The same rule already exists');
    registered.rules.push({ name, rse });
    return json([randomUUID().replaceAll('-', '')], 201);
  }

  return {
    collections,
    routes: [
      [/^POST \/dids\/attachments$/, attach],
      [/^POST \/dids\/cms\/(.+)$/, create],
      [/^PUT \/dids\/cms\/(.+)\/status$/, close],
      [/^POST \/replicas\/$/, addReplicas],
      [/^POST \/rules\/$/, addRule],
      [
        /^GET \/rses\/([^/]+)\/attr\/$/,
        (rse) => (knownNodes().has(rse) ? json({ [rse]: true }) : noRse(rse)),
      ],
    ],
  };
}

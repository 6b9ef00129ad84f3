/** Rucio calls a dataset a container, a block a dataset, and a subscription a rule. */
import { z } from 'zod';
import { chunks } from '../model/collections.js';
import type { OutputBlock } from '../model/output-blocks.js';
import { isTape } from '../model/site-map.js';
import { json, RejectedError, writeUnlessDone, type Reply } from './http.js';
import type { Transfers } from './registrar.js';
import type { Rucio } from './rucio.js';

const NAMES_PER_CALL = 1000;
const NO_ACCOUNT = 'Rucio rules need an owner: set RUCIO_ACCOUNT';
/** Another writer got in between, and the whole call was undone. A second try can succeed. */
const RACES = new Set(['Duplicate', 'DataIdentifierAlreadyExists', 'ReplicationRuleCreationTemporaryFailed']);

const readRefusal = json(z.object({ ExceptionClass: z.string(), ExceptionMessage: z.unknown().optional() }));
const readDid = json(z.object({ open: z.boolean() }));

/** One status covers a harmless repeat, a full quota and more, so only the class tells them apart. */
function succeeded(reply: Reply, harmless?: string): boolean {
  if (reply.status < 400) return true;
  const { ExceptionClass, ExceptionMessage = '' } = readRefusal(reply);
  if (ExceptionClass === harmless) return false;
  const Kind = RACES.has(ExceptionClass) ? Error : RejectedError;
  throw new Kind(`${ExceptionClass} ${JSON.stringify(ExceptionMessage)}`);
}

export function rucioTransfers(rucio: Rucio): Transfers {
  const did = (name: string): { scope: string; name: string } => ({ scope: rucio.scope, name });

  async function post(path: string, body: object, harmless?: string): Promise<void> {
    await rucio.call(path, {
      body: JSON.stringify(body),
      expect: [409],
      read: (reply) => succeeded(reply, harmless),
    });
  }

  const create = (name: string, type: 'CONTAINER' | 'DATASET'): Promise<void> =>
    post(`/dids/${rucio.did(name)}`, { type }, 'DataIdentifierAlreadyExists');

  /** Without `ignore_duplicate`, one name that is already attached would lose the others. */
  const attach = (parent: string, names: readonly string[]): Promise<void> =>
    post('/dids/attachments', {
      attachments: [{ ...did(parent), dids: names.map(did) }],
      ignore_duplicate: true,
    });

  const isClosed = (name: string): Promise<boolean> =>
    rucio.call(`/dids/${rucio.did(name)}`, {
      expect: [404],
      read: (reply) => succeeded(reply, 'DataIdentifierNotFound') && !readDid(reply).open,
    });

  /** Closing comes last, so a closed block is a whole one. */
  async function fillAndClose({ name, dataset, storage, files }: OutputBlock): Promise<void> {
    await create(dataset, 'CONTAINER');
    await create(name, 'DATASET');
    await attach(dataset, [name]);
    for (const some of chunks(files, NAMES_PER_CALL)) {
      const replicas = some.map((file) => ({
        ...did(file.name),
        bytes: file.size,
        adler32: file.adler32,
        state: 'A',
      }));
      await post('/replicas/', { rse: storage, files: replicas, ignore_availability: true });
      await attach(
        name,
        some.map((file) => file.name),
      );
    }
    await rucio.call(`/dids/${rucio.did(name)}/status`, {
      method: 'PUT',
      body: JSON.stringify({ open: false }),
      read: () => undefined,
    });
  }

  async function addRule(name: string, rse: string, grouping: 'ALL' | 'DATASET'): Promise<void> {
    const { account } = rucio;
    if (account === undefined) throw new RejectedError(NO_ACCOUNT);
    await post(
      '/rules/',
      { dids: [did(name)], account, copies: 1, rse_expression: rse, grouping },
      'DuplicateRule',
    );
  }

  return {
    async register(block) {
      await writeUnlessDone(
        () => isClosed(block.name),
        () => fillAndClose(block),
      );
      // Rucio may delete replicas that no rule holds.
      await addRule(block.name, block.storage, 'DATASET');
    },

    subscribe: (dataset, { node }) => addRule(dataset, node, 'ALL'),

    async problemWith({ node, custodial }) {
      if (rucio.account === undefined) return NO_ACCOUNT;
      const isKnown = await rucio.call(`/rses/${encodeURIComponent(node)}/attr/`, {
        expect: [404],
        read: (reply) => succeeded(reply, 'RSENotFound'),
      });
      if (!isKnown) return `Rucio knows no RSE ${node}`;
      return custodial && !isTape(node) ? `${node} cannot keep a custodial copy: it is not tape` : undefined;
    },
  };
}

import { Client, Connection } from '@temporalio/client';
import { messageOf, UnavailableError } from '../model/errors.js';
import { searchAttributes } from '../model/messages.js';
import type { Endpoint } from './endpoint.js';

const CONNECT_TIMEOUT_MS = 3000;
const CALL_TIMEOUT_MS = 5000;

/** Temporal's `IndexedValueType`. */
const INDEXED_TYPES = { KEYWORD: 2, INT: 3 };

/** Connects for a few calls, none of which can hang. Any failure of them means that Temporal is out of reach. */
export async function withTemporal<Result>(
  { address, namespace, options }: Endpoint,
  calls: (temporal: Client) => Promise<Result>,
): Promise<Result> {
  const connection = Connection.lazy({ ...options, connectTimeout: CONNECT_TIMEOUT_MS });
  try {
    await connection.ensureConnected();
    const temporal = new Client({ connection, namespace });
    return await connection.withDeadline(Date.now() + CALL_TIMEOUT_MS, () => calls(temporal));
  } catch (error) {
    const cause = error instanceof Error && error.cause ? error.cause : error;
    throw new UnavailableError(`Temporal at ${address} cannot be reached: ${messageOf(cause)}`);
  } finally {
    await connection.close();
  }
}

/** A workflow cannot start with a search attribute that its namespace lacks. */
export async function registerSearchAttributes(temporal: Client): Promise<void> {
  const { operatorService } = temporal.connection as Connection;
  const { namespace } = temporal.options;
  const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
  const missing = Object.values(searchAttributes).filter(({ name }) => !(name in customAttributes));
  if (missing.length === 0) return;
  await operatorService.addSearchAttributes({
    namespace,
    searchAttributes: Object.fromEntries(missing.map(({ name, type }) => [name, INDEXED_TYPES[type]])),
  });
}

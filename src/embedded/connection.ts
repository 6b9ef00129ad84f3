import { Client, Connection, isGrpcServiceError } from '@temporalio/client';
import { messageOf, UnavailableError } from '../model/errors.js';
import { searchAttributes } from '../model/messages.js';
import type { Endpoint } from './endpoint.js';

const CONNECT_TIMEOUT_MS = 3000;
const CALL_TIMEOUT_MS = 5000;

/** gRPC's status code. */
const PERMISSION_DENIED: number = 7;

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
    // gRPC quotes a header that it cannot send, and a server may quote one that it refuses.
    const key = options.apiKey?.trim();
    const reason = key ? messageOf(cause).replaceAll(key, '[API key]') : messageOf(cause);
    throw new UnavailableError(`Temporal at ${address} cannot be reached: ${reason}`);
  } finally {
    await connection.close();
  }
}

/** A workflow cannot start with a search attribute that its namespace lacks. */
export async function registerSearchAttributes(temporal: Client): Promise<void> {
  try {
    await addMissingAttributes(temporal);
  } catch (error) {
    if (!isGrpcServiceError(error) || error.code !== PERMISSION_DENIED) throw error;
    // Temporal Cloud keeps its operator service from clients. A query fails on any attribute that is missing.
    const tests = Object.values(searchAttributes).map(({ name }) => `${name} IS NOT NULL`);
    await temporal.workflow.count(["WorkflowId = 'none'", ...tests].join(' AND '));
  }
}

async function addMissingAttributes(temporal: Client): Promise<void> {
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

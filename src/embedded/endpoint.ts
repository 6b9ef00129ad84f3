/** Which Temporal a home uses: a cluster named by Temporal's own settings, or else its embedded server. */
import type { ConnectionOptions } from '@temporalio/client';
import type { ClientConnectConfig } from '@temporalio/envconfig';
import { InputError, messageOf } from '../model/errors.js';
import { setting, type Environment } from '../system/environment.js';
import { LOOPBACK, readState } from './state.js';

export interface Endpoint {
  readonly address: string;
  readonly namespace: string;
  /** For both kinds of connection. The worker's own type would fail a user's check with a recent `@types/node`. */
  readonly options: Pick<ConnectionOptions, 'address' | 'tls'> & {
    readonly apiKey?: string;
    readonly metadata?: Record<string, string | Buffer>;
  };
  readonly uiUrl?: string;
}

async function embeddedEndpoint(home: string): Promise<Endpoint | undefined> {
  const { temporal } = await readState(home);
  if (!temporal) return undefined;
  const address = `${LOOPBACK}:${temporal.port}`;
  return {
    address,
    namespace: 'default',
    options: { address },
    uiUrl: `http://${LOOPBACK}:${temporal.uiPort}`,
  };
}

async function temporalSettings(env: Environment): Promise<ClientConnectConfig> {
  const { loadClientConnectConfig } = await import('@temporalio/envconfig');
  // An empty variable is an unset one, as elsewhere. An empty key would otherwise turn on TLS.
  const given = Object.entries(env).filter((entry): entry is [string, string] => Boolean(entry[1]));
  try {
    return loadClientConnectConfig({ overrideEnvVars: Object.fromEntries(given) });
  } catch (error) {
    // Further lines quote the configuration file, which may hold a key.
    throw new InputError(`The TEMPORAL_* settings cannot be read: ${messageOf(error).split('\n')[0]}`);
  }
}

export async function clusterEndpoint(home: string, env: Environment): Promise<Endpoint | undefined> {
  // A temporal.toml that was written for other work must not redirect bulkflow unasked.
  if (!['TEMPORAL_ADDRESS', 'TEMPORAL_PROFILE', 'TEMPORAL_CONFIG_FILE'].some((name) => setting(env, name))) {
    return undefined;
  }
  const { connectionOptions, namespace = 'default' } = await temporalSettings(env);
  const { address = 'localhost:7233' } = connectionOptions;
  // People export the embedded server's address to use the temporal command.
  if (address.replace('localhost', LOOPBACK) === (await embeddedEndpoint(home))?.address) return undefined;
  return { address, namespace, options: connectionOptions, uiUrl: setting(env, 'BULKFLOW_UI_URL') };
}

export async function findEndpoint(home: string, env: Environment): Promise<Endpoint | undefined> {
  return (await clusterEndpoint(home, env)) ?? embeddedEndpoint(home);
}

export function workflowUrl({ uiUrl, namespace }: Endpoint, workflowId: string): string | undefined {
  return (
    uiUrl && `${uiUrl.replace(/\/$/, '')}/namespaces/${namespace}/workflows/${encodeURIComponent(workflowId)}`
  );
}

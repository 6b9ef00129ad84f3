/** Which Temporal a home uses: a cluster named by Temporal's own settings, or else its embedded server. */
import type { ConnectionOptions } from '@temporalio/client';
import type { NativeConnectionOptions } from '@temporalio/worker';
import { setting, type Environment } from '../system/environment.js';
import { LOOPBACK, readState } from './state.js';

export interface Endpoint {
  readonly address: string;
  readonly namespace: string;
  readonly options: ConnectionOptions & NativeConnectionOptions;
  readonly uiUrl?: string;
}

export async function embeddedEndpoint(home: string): Promise<Endpoint | undefined> {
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

export async function clusterEndpoint(home: string, env: Environment): Promise<Endpoint | undefined> {
  // A temporal.toml that was written for other work must not redirect bulkflow unasked.
  if (!['TEMPORAL_ADDRESS', 'TEMPORAL_PROFILE', 'TEMPORAL_CONFIG_FILE'].some((name) => setting(env, name))) {
    return undefined;
  }
  const { loadClientConnectConfig } = await import('@temporalio/envconfig');
  const { connectionOptions, namespace = 'default' } = loadClientConnectConfig({
    overrideEnvVars: env as Record<string, string>,
  });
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

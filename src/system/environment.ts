import { join, resolve } from 'node:path';
import { homedir } from 'node:os';

export type Environment = Readonly<Record<string, string | undefined>>;

/** An empty variable counts as unset, as it does for the XDG ones. */
export function setting(env: Environment, name: string): string | undefined {
  return env[name] === '' ? undefined : env[name];
}

export function homeOf(env: Environment): string {
  const dataHome = setting(env, 'XDG_DATA_HOME') ?? join(homedir(), '.local', 'share');
  return resolve(setting(env, 'BULKFLOW_HOME') ?? join(dataHome, 'bulkflow'));
}

/** For what can be fetched again, and that all homes share. */
export function cacheOf(env: Environment): string {
  return resolve(setting(env, 'XDG_CACHE_HOME') ?? join(homedir(), '.cache'), 'bulkflow');
}

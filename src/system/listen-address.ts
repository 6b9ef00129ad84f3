import { InputError } from '../model/errors.js';
import { setting, type Environment } from './environment.js';

export interface ListenAddress {
  readonly variable: string;
  readonly host: string;
  readonly port: number;
  /** As in a URL. */
  readonly text: string;
}

/** A bare port is on loopback, so that nothing is open to the network unless that was asked for. */
export function listenAddress(env: Environment, variable: string): ListenAddress | undefined {
  const typed = setting(env, variable);
  if (typed === undefined) return undefined;
  const [, named = 'localhost', digits] = /^(?:([\w.-]+|\[[\da-f:.]+\]):)?(\d+)$/i.exec(typed) ?? [];
  const port = Number(digits);
  if (!(port >= 1 && port <= 65_535))
    throw new InputError(
      `${variable} must be a port or host:port, such as 9464 or 0.0.0.0:9464, not "${typed}".`,
    );
  const host = named === 'localhost' ? '127.0.0.1' : named;
  return { variable, host: host.replace(/[[\]]/g, ''), port, text: `${host}:${port}` };
}

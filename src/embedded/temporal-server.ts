import { randomInt } from 'node:crypto';
import { connect } from 'node:net';
import { availableParallelism } from 'node:os';
import { once } from 'node:events';
import getPort from 'get-port';
import { range } from '../model/collections.js';
import { searchAttributes } from '../model/messages.js';
import type { Environment } from '../system/environment.js';
import { isAlive, type ProcessId } from '../system/processes.js';
import { launch, untilReady } from './launch.js';
import { LOOPBACK, readState, type EmbeddedState } from './state.js';
import { findTemporal } from './temporal-executable.js';

const ATTRIBUTE_TYPES = { KEYWORD: 'Keyword', INT: 'Int' };

/** Three times faster than the default. A power cut may lose Temporal's last writes, never the ledger's. */
const SQLITE_PRAGMAS = [
  'journal_mode=WAL',
  'synchronous=NORMAL',
  'cache_size=-65536',
  'wal_autocheckpoint=10000',
  'temp_store=MEMORY',
];

/** One machine needs no partitions, and no history for replication. Together they save a sixth of the server's work. */
const DYNAMIC_CONFIG = [
  'matching.numTaskqueueReadPartitions=1',
  'matching.numTaskqueueWritePartitions=1',
  'system.enableActivityEagerExecution=true',
  'history.enableTransitionHistory=false',
  'system.forceSearchAttributesCacheRefreshOnRead=false',
];

/** One SQLite connection sets the server's pace. More threads would mostly spin, on cores that jobs could use. */
const GO_RUNTIME = {
  GOMAXPROCS: String(Math.min(Math.ceil(availableParallelism() / 2), 4)),
  GOGC: '400',
  GODEBUG: 'gcshrinkstackoff=1',
};

function serverArguments(port: number, uiPort: number): string[] {
  return [
    ['server', 'start-dev', '--ip', LOOPBACK, '--port', port, '--ui-port', uiPort],
    ['--db-filename', 'temporal.db', '--log-level', 'error', '--disable-config-file'],
    ...DYNAMIC_CONFIG.map((setting) => ['--dynamic-config-value', setting]),
    ...SQLITE_PRAGMAS.map((pragma) => ['--sqlite-pragma', pragma]),
    ...Object.values(searchAttributes).map(({ name, type }) => [
      '--search-attribute',
      `${name}=${ATTRIBUTE_TYPES[type]}`,
    ]),
  ]
    .flat()
    .map(String);
}

/** Starts the home's Temporal server unless it runs, and waits until it serves. */
export async function ensureTemporal(
  home: string,
  env: Environment,
  tell: (message: string) => void,
): Promise<void> {
  let { temporal } = await readState(home);
  if (!temporal?.process || !isAlive(temporal.process)) {
    const executable = await findTemporal(env, tell);
    const port = await getPort({ host: LOOPBACK, port: candidates(temporal?.port) });
    const uiPort = await getPort({ host: LOOPBACK, port: candidates(temporal?.uiPort) });
    const command = [executable, ...serverArguments(port, uiPort)] as const;
    const stateWith = (process: ProcessId): EmbeddedState => ({ temporal: { port, uiPort, process } });
    temporal = {
      port,
      uiPort,
      process: await launch(home, 'temporal', command, { HOME: home, ...GO_RUNTIME }, stateWith),
    };
  }
  const { port, uiPort } = temporal;
  await untilReady(home, 'temporal', temporal.process, async () => (await listens(port)) && listens(uiPort));
}

/** The earlier port, or else one below those that the kernel gives to outgoing connections, which could take it first. */
function candidates(earlier: number | undefined): number[] {
  return [earlier ?? [], range(20).map(() => randomInt(20_000, 32_768))].flat();
}

async function listens(port: number): Promise<boolean> {
  const socket = connect(port, LOOPBACK);
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

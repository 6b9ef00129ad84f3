/** `up` and `down`. */
import { UnavailableError } from '../model/errors.js';
import type { Ledger } from '../store/ledger.js';
import { settleInHome } from '../store/shared-home.js';
import { liveWorkers } from '../store/workers.js';
import { claimHome, refuseIfClaimedElsewhere, releaseClaim } from '../system/claim.js';
import { homeOf, type Environment } from '../system/environment.js';
import { builtFile, prepareHome } from '../system/files.js';
import { isAlive, isHere, stopGroup, type ProcessId } from '../system/processes.js';
import { registerSearchAttributes, withTemporal } from './connection.js';
import { clusterEndpoint, findEndpoint, type Endpoint } from './endpoint.js';
import { launch, untilReady } from './launch.js';
import {
  readState,
  servicesIn,
  STOP_GRACE_MS,
  stopServices,
  updateState,
  withServicesLock,
  type EmbeddedState,
} from './state.js';
import { ensureTemporal } from './temporal-server.js';

export interface Surroundings {
  readonly ledger: Ledger;
  readonly env: Environment;
  /** For messages about slow steps. */
  readonly tell: (message: string) => void;
}

export interface Running {
  readonly endpoint: Endpoint;
  readonly pids: { readonly temporal: number | null; readonly worker: number | null };
}

/** Starts the embedded server unless a cluster is set, and checks that Temporal answers. */
export function temporalUp(surroundings: Surroundings): Promise<Endpoint> {
  return withServicesLock(surroundings.ledger.home, () => reachTemporal(surroundings));
}

/** Starts whatever is missing. Any live worker of the store will do, embedded or not. */
export async function up(surroundings: Surroundings): Promise<Running> {
  const { ledger, env } = surroundings;
  const { home } = ledger;
  const { endpoint, worker } = await withServicesLock(home, async () => {
    const reached = await reachTemporal(surroundings);
    return { endpoint: reached, worker: await ensureWorker(surroundings, reached) };
  });
  // Outside the lock, which it takes to restart a server that dies meanwhile.
  if (worker) await untilReady(home, 'worker', worker, () => isServing(surroundings, worker));
  const isEmbedded = !(await clusterEndpoint(home, env));
  const { temporal } = await withServicesLock(home, () => ensureKeeper(surroundings, isEmbedded));
  return {
    endpoint,
    pids: { temporal: (isEmbedded && temporal?.process?.pid) || null, worker: worker?.pid ?? null },
  };
}

async function isServing(surroundings: Surroundings, { pid }: ProcessId): Promise<boolean> {
  const report = (await liveWorkers(surroundings.ledger.db)).find((live) => isHere(live) && live.pid === pid);
  if (report?.problem) await temporalUp(surroundings);
  return report !== undefined && !report.problem;
}

/** Jobs keep running, and are accounted for after the next `up`. */
export async function down(env: Environment): Promise<void> {
  const home = homeOf(env);
  await prepareHome(home);
  await withServicesLock(home, async () => {
    await stopServices(await readState(home));
    await releaseClaim(home);
  });
  await refuseIfClaimedElsewhere(home);
}

/** It restarts what the state names, so a dead server that a cluster has replaced is struck off. */
async function ensureKeeper(
  { ledger: { home }, env }: Surroundings,
  isEmbedded: boolean,
): Promise<EmbeddedState> {
  const { temporal } = await readState(home);
  if (!isEmbedded && temporal?.process && !isAlive(temporal.process))
    await updateState(home, { temporal: { ...temporal, process: undefined } });
  const state = await readState(home);
  if (servicesIn(state).some(isAlive) && !(state.keeper && isAlive(state.keeper))) {
    const command = [process.execPath, builtFile('embedded/keeper-main.js')] as const;
    await launch(home, 'keeper', command, { ...env, BULKFLOW_HOME: home }, (keeper) => ({ keeper }));
  }
  return state;
}

async function reachTemporal({ ledger, env, tell }: Surroundings): Promise<Endpoint> {
  const { home } = ledger;
  const isEmbedded = !(await clusterEndpoint(home, env));
  if (isEmbedded || !ledger.isShared) await claimHome(home);
  await settleInHome(ledger);
  if (isEmbedded) await ensureTemporal(home, env, tell);
  const endpoint = await findEndpoint(home, env);
  if (!endpoint) throw new UnavailableError('The embedded Temporal server left no address');
  await withTemporal(endpoint, registerSearchAttributes);
  return endpoint;
}

async function ensureWorker(
  { ledger, env }: Surroundings,
  endpoint: Endpoint,
): Promise<ProcessId | undefined> {
  const { db, home, storeId } = ledger;
  const { worker } = await readState(home);
  let running = worker && isAlive(worker.process) ? worker.process : undefined;
  if (running && worker?.storeId !== storeId) {
    throw new UnavailableError(
      "This home's worker uses another database. Run bulkflow down, or use another home.",
    );
  }
  if (running && worker?.temporalAddress !== endpoint.address) {
    await stopGroup(running, STOP_GRACE_MS);
    running = undefined;
  }
  if (!running) {
    const others = await liveWorkers(db);
    if (others.length > 0) {
      if (worker) await updateState(home, { worker: undefined });
      return others.find(isHere);
    }
    const command = [process.execPath, builtFile('cli/main.js'), 'worker'] as const;
    running = await launch(home, 'worker', command, { ...env, BULKFLOW_HOME: home }, (started) => ({
      worker: { process: started, storeId, temporalAddress: endpoint.address },
    }));
  }
  return running;
}

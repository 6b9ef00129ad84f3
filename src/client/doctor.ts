/** Checks each part that a request depends on. */
import which from 'which';
import { withTemporal } from '../embedded/connection.js';
import { findEndpoint } from '../embedded/endpoint.js';
import { outage } from '../embedded/health.js';
import { schedulerChoice } from '../formats/draft.js';
import { messageOf } from '../model/errors.js';
import { proxyTimeLeft } from '../schedulers/proxy.js';
import { openSchedulers, type SchedulerChoice } from '../schedulers/registry.js';
import { openLedger, type Ledger } from '../store/ledger.js';
import { openRequests, type Request } from '../store/requests.js';
import { homeProblem } from '../store/shared-home.js';
import { liveWorkers } from '../store/workers.js';
import { writeProblem } from '../system/disk.js';
import { homeOf, setting, type Environment } from '../system/environment.js';

export interface Finding {
  readonly part: string;
  readonly ok: boolean;
  /** How the part is, or what is wrong and what to do. */
  readonly detail: string;
}

const SUBMIT_COMMANDS = { slurm: 'sbatch', htcondor: 'condor_submit', glite: 'glite-wms-job-submit' };

/** A scheduler that hangs must not hang the doctor for long. */
const COMMAND_TIMEOUT = '15s';

async function examine(part: string, check: () => Promise<string>, fix?: string): Promise<Finding> {
  try {
    return { part, ok: true, detail: await check() };
  } catch (error) {
    const problem = messageOf(error).replace(/\.$/, '');
    return { part, ok: false, detail: fix ? `${problem}. ${fix}` : problem };
  }
}

export async function diagnose(env: Environment, scheduler: string | undefined): Promise<Finding[]> {
  const opening = openLedger(env);
  const store = await examine(
    'store',
    async () => (await opening).description,
    'Check BULKFLOW_DATABASE_URL and BULKFLOW_HOME.',
  );
  const ledger = store.ok ? await opening : undefined;
  try {
    const requests = ledger ? await openRequests(ledger.db) : [];
    const choices = await schedulersInUse(env, scheduler, requests);
    const findings = await Promise.all([
      examine('temporal', () => checkTemporal(env), 'Run bulkflow up, or check TEMPORAL_ADDRESS.'),
      ledger ? examine('home', () => checkHome(ledger)) : [],
      ledger ? examine('worker', () => checkWorker(ledger)) : [],
      checkSchedulers(env, choices, requests),
    ]);
    return [store, ...findings.flat()];
  } finally {
    await ledger?.db.destroy();
  }
}

async function checkTemporal(env: Environment): Promise<string> {
  const endpoint = await findEndpoint(homeOf(env), env);
  if (!endpoint) throw new Error('The embedded server has never been started');
  const { address, namespace } = endpoint;
  await withTemporal(endpoint, (temporal) => temporal.workflowService.describeNamespace({ namespace }));
  return `answers at ${address}`;
}

async function checkHome(ledger: Ledger): Promise<string> {
  const problem = (await homeProblem(ledger)) ?? (await writeProblem(ledger.home));
  if (problem) throw new Error(problem);
  return `${ledger.home} takes files, and no worker has another`;
}

async function checkWorker(ledger: Ledger): Promise<string> {
  const problem = await outage(ledger);
  if (problem) throw new Error(problem);
  return (await liveWorkers(ledger.db)).map(({ pid, host }) => `process ${pid} on ${host}`).join(', ');
}

/** The one asked for; or else those of open requests, the default one, and those that are installed. */
async function schedulersInUse(
  env: Environment,
  asked: string | undefined,
  requests: readonly Request[],
): Promise<SchedulerChoice[]> {
  if (asked !== undefined) return [schedulerChoice(asked, process.cwd())];
  const choices = [schedulerChoice(setting(env, 'BULKFLOW_SCHEDULER') ?? 'local', process.cwd())];
  for (const [scheduler, command] of Object.entries(SUBMIT_COMMANDS)) {
    if (await which(command, { path: env['PATH'], nothrow: true })) choices.push({ scheduler });
  }
  const all = [...choices, ...requests.map(({ spec }) => spec)];
  return [...new Map(all.map((choice) => [choice.scheduler, choice])).values()];
}

async function checkSchedulers(
  env: Environment,
  choices: readonly SchedulerChoice[],
  requests: readonly Request[],
): Promise<Finding[]> {
  const schedulers = openSchedulers({ BULKFLOW_COMMAND_TIMEOUT: COMMAND_TIMEOUT, ...env });
  let needsProxy = requests.some(({ spec }) => spec.proxy);
  const findings = await Promise.all(
    choices.map((choice) =>
      examine(`scheduler ${choice.scheduler}`, async () => {
        const scheduler = await schedulers.load(choice);
        needsProxy ||= scheduler.needsProxy === true;
        return (await scheduler.check?.()) ?? 'loads';
      }),
    ),
  );
  if (!needsProxy && !setting(env, 'X509_USER_PROXY')) return findings;
  const hoursLeft = async (): Promise<string> =>
    `${((await proxyTimeLeft(schedulers.context)) / 3_600_000).toFixed(1)} h left`;
  return [...findings, await examine('proxy', hoursLeft)];
}

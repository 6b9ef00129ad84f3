/** A worker's Prometheus endpoint. Its numbers are read from the ledger at each scrape. */
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { Logger } from 'pino';
import { collectDefaultMetrics, Counter, Gauge, Registry, type GaugeConfiguration } from 'prom-client';
import { InputError, messageOf } from '../model/errors.js';
import { JOB_STATES } from '../model/states.js';
import { countJobs, listRequests } from '../store/requests.js';
import { readSiteHealth } from '../store/site-health.js';
import { countBacklog } from '../store/statistics.js';
import type { Database } from '../store/tables.js';
import type { ListenAddress } from '../system/listen-address.js';

/** Long enough for a request's last numbers to be scraped, without its series staying for ever. */
const KEEP_ENDED_MS = 24 * 3_600_000;

type Definition = Omit<GaugeConfiguration<string>, 'collect'>;

async function readLedger(db: Database): Promise<Registry> {
  const registry = new Registry();
  const metric = (name: string, help: string, ...labels: string[]): Definition => ({
    name: `bulkflow_${name}`,
    help,
    labelNames: ['request', ...labels],
    registers: [registry],
  });
  const jobs = new Gauge(metric('jobs', 'Jobs in each state.', 'state'));
  const attempts = new Counter(metric('attempts_total', 'Attempts that have ended.', 'site', 'outcome'));
  const seen = new Gauge(
    metric('scheduler_last_seen_timestamp_seconds', 'When the scheduler last answered.', 'scheduler'),
  );
  const backlog = new Gauge(metric('outbox_backlog', 'Signals that are due and have not reached Temporal.'));

  const pending = await countBacklog(db);
  for (const { name: request, spec, endedAt, schedulerSeenAt } of await listRequests(db)) {
    if (endedAt !== undefined && endedAt < Date.now() - KEEP_ENDED_MS) continue;
    const { counts } = await countJobs(db, request);
    for (const state of JOB_STATES) jobs.set({ request, state }, counts[state]);
    for (const health of await readSiteHealth(db, request)) {
      for (const outcome of ['succeeded', 'failed'] as const)
        attempts.inc({ request, site: health.site, outcome }, health[outcome]);
    }
    if (schedulerSeenAt && endedAt === undefined)
      seen.set({ request, scheduler: spec.scheduler }, schedulerSeenAt / 1000);
    backlog.set({ request }, pending.get(request) ?? 0);
  }
  return registry;
}

export async function serveMetrics(db: Database, address: ListenAddress, log: Logger): Promise<Server> {
  const ofProcess = new Registry();
  collectDefaultMetrics({ register: ofProcess });
  const scrape = async (): Promise<string> => Registry.merge([await readLedger(db), ofProcess]).metrics();

  const server = createServer(({ url = '' }, response) => {
    if (url.split('?')[0] !== '/metrics') return void response.writeHead(404).end('See /metrics\n');
    scrape().then(
      (text) => response.writeHead(200, { 'content-type': ofProcess.contentType }).end(text),
      (error: unknown) => {
        log.warn({ err: error }, 'Metrics could not be read');
        response.writeHead(503).end('The ledger cannot be read\n');
      },
    );
  });
  try {
    await once(server.listen(address.port, address.host), 'listening');
  } catch (error) {
    throw new InputError(`${address.variable} cannot be listened on: ${messageOf(error)}`);
  }
  log.info({ metrics: `http://${address.text}/metrics` }, 'Metrics are served');
  return server.unref();
}

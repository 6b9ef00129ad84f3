// Times the commands that read a large request, as whole processes: node bench/queries.js [JOBS] [--plans] [--keep]
// The first bulk and the live ones go through the store's own functions. The others are copies of the first.
// --plans prints SQLite's plan for each query instead, and --keep leaves the home for a look.
import { execFileSync } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { CompiledQuery, sql } from 'kysely';
import { explainJob } from '../dist/client/explain.js';
import { groupFailures } from '../dist/client/failures.js';
import { buildReport } from '../dist/client/report.js';
import { selectJobs } from '../dist/client/selection.js';
import { readStatus } from '../dist/client/status.js';
import { draftRequest } from '../dist/client/vet.js';
import { range } from '../dist/model/collections.js';
import { recordNews } from '../dist/store/attempts.js';
import { beginCleanup, claimBulk, finishCleanup, registerJobs } from '../dist/store/bulks.js';
import { recordDecision } from '../dist/store/decisions.js';
import { openLedger } from '../dist/store/ledger.js';
import { addRequest, getRequest, withRequest } from '../dist/store/requests.js';
import { planSubmission, recordHandle } from '../dist/store/submissions.js';
import { builtFile } from '../dist/system/files.js';

const NAME = 'bench';
const BULK_SIZE = 1000;
const LIVE_BULKS = 4;
const MS_PER_JOB = 100;
const RUNS = 5;
const SITES = [
  'T1_DE_KIT',
  'T1_US_FNAL',
  'T2_CH_CERN',
  'T2_CH_CERN',
  'T2_IT_Pisa',
  'T1_US_FNAL',
  'T2_US_MIT',
];
const EXITED = { cause: 'exit-code', detail: 'it exited with status 139' };
const TOO_LARGE = { cause: 'memory', detail: 'it used more memory than it asked for' };

const { positionals, values: flags } = parseArgs({
  allowPositionals: true,
  options: { plans: { type: 'boolean' }, keep: { type: 'boolean' } },
});
const jobs = Number(positionals[0] ?? 1_000_000);
const endedBulks = jobs / BULK_SIZE - LIVE_BULKS;
if (!Number.isInteger(endedBulks) || endedBulks < 1)
  throw new Error(`JOBS must be a multiple of ${BULK_SIZE}, and above ${LIVE_BULKS * BULK_SIZE}`);

const home = await mkdtemp(join(tmpdir(), 'bulkflow-bench-'));
const env = { PATH: process.env.PATH, BULKFLOW_HOME: home };
const ledger = await openLedger(env);
const { db } = ledger;

async function release(bulk) {
  const claimed = await claimBulk(db, { request: NAME, bulk }, BULK_SIZE);
  await withRequest(db, NAME, (locked) => registerJobs(locked, claimed, `cache/${bulk}`));
  return claimed.jobs;
}

async function submit(bulk) {
  await recordHandle(db, await planSubmission(ledger, { request: NAME, bulk }, BULK_SIZE), 'handle');
}

function endOf(job, attempt) {
  const failure = job % 100 === 37 ? (job % 500 === 37 ? TOO_LARGE : EXITED) : undefined;
  const minutes = failure ? 3 : 25 + ((job * 7) % 19) + ((job * 11) % 23) + ((job * 13) % 17);
  const endedAt = Date.now();
  const where = { site: SITES[job % SITES.length], startedAt: endedAt - minutes * 60_000, endedAt };
  const outputs = [{ path: 'events.root', size: 2 ** 31 }];
  return { job, attempt, failure, exitCode: failure ? 139 : 0, outputs, ...where };
}

async function runFirstBulk() {
  let due = await release(0);
  for (const attempt of [1, 2, 3]) {
    await submit(0);
    const ended = due.map((job) => endOf(job, attempt));
    await recordNews(db, NAME, { started: [], ended });
    due = ended.filter(({ failure }) => failure).map(({ job }) => job);
    for (const job of due)
      await recordDecision(db, { request: NAME, job }, attempt, { retry: true, delayMs: 0 });
  }
  await beginCleanup(db, { request: NAME, bulk: 0 });
  await finishCleanup(db, { request: NAME, bulk: 0 });
}

const run = (statement, ...values) => db.executeQuery(CompiledQuery.raw(statement, values));

async function copyFirstBulk() {
  const shift = `copy * ${BULK_SIZE}`;
  const changes = {
    JobSpecID: `'${NAME}-' || (substr(JobSpecID, ${NAME.length + 2}) + ${shift})`,
    Job: `Job + ${shift}`,
    Jobs: `json_array(json_array(${shift}, ${BULK_SIZE}))`,
    Bulk: 'copy',
  };
  const copies = JSON.stringify(range(endedBulks - 1, 1));
  for (const table of ['js_JobSpec', 'js_JobInstance', 'bf_Output', 'bf_Bulk']) {
    const { rows } = await run('select name from pragma_table_info(?)', table);
    const columns = rows.map(({ name }) => changes[name] ?? `"${name}"`).join();
    const source = `(select value as copy from json_each(?)) cross join ${table}`;
    await run(`insert into ${table} select ${columns} from ${source}`, copies);
  }
  const times = (...columns) => columns.map((column) => `${column} = ${column} * ${endedBulks}`).join();
  await run(`update bf_RequestSite set ${times('Succeeded', 'Failed')}`);
  await run(`update bf_Request set ${times('ReleasedCount', 'NextBulk', 'SucceededCount', 'FailedCount')}`);

  const steps = (endedBulks * BULK_SIZE * MS_PER_JOB) / 10_000;
  const start = 10_000 * (Math.floor(Date.now() / 10_000) - steps);
  await db.updateTable('bf_Request').set('CreatedAt', start).execute();
  await db.deleteFrom('bf_Progress').execute();
  await run(
    `insert into bf_Progress (Request, At, Done)
     select ?, ${start} + value * 10000, (value + 1) * ${10_000 / MS_PER_JOB} from json_each(?)`,
    NAME,
    JSON.stringify(range(steps)),
  );
}

async function fill() {
  await run('pragma synchronous = off');
  await run('pragma cache_size = -500000');
  const { spec } = await draftRequest(env, { name: NAME, command: ['true'], jobs, bulkSize: BULK_SIZE }, {});
  await addRequest(db, { spec, key: 'key', digest: 'digest' });
  await runFirstBulk();
  await copyFirstBulk();
  for (const bulk of range(LIVE_BULKS, endedBulks)) {
    const members = await release(bulk);
    await submit(bulk);
    const routes = JSON.stringify([{ name: SITES[bulk % SITES.length], hosts: [] }]);
    await db.updateTable('bf_Submission').set('Routes', routes).where('Bulk', '=', bulk).execute();
    const started = members.slice(0, 700).map((job) => ({ job, attempt: 1 }));
    await recordNews(db, NAME, { started, ended: [] });
  }
  await sql`pragma wal_checkpoint(truncate)`.execute(db);
}

const middle = jobs / 2;
const listing = (filter) => async (watched, request) => {
  const found = selectJobs(watched, request, filter);
  while (!(await found.next()).done);
};
/** Each command, and the same through the library, where its queries can be seen. */
const COMMANDS = [
  [`status ${NAME}`, (watched) => readStatus(watched, NAME)],
  [`errors ${NAME}`, groupFailures],
  [`jobs ${NAME} --state failed`, listing({ state: 'failed' })],
  [`jobs ${NAME} --cause exit-code`, listing({ cause: 'exit-code' })],
  [`jobs ${NAME} --site ${SITES[2]} --state failed`, listing({ site: SITES[2], state: 'failed' })],
  [`jobs ${NAME} ${middle}-${middle + 100}`, listing({ jobs: `${middle}-${middle + 100}` })],
  [`explain ${NAME} ${middle}`, (watched, request) => explainJob(watched, request, middle)],
  [`report ${NAME}`, buildReport],
];

function time(command) {
  const options = { env, maxBuffer: Infinity, stdio: 'pipe' };
  const seconds = range(RUNS).map(() => {
    const startedAt = performance.now();
    execFileSync(process.execPath, [builtFile('cli/main.js'), ...command.split(' ')], options);
    return (performance.now() - startedAt) / 1000;
  });
  console.log(`${seconds.toSorted((a, b) => a - b)[(RUNS - 1) / 2].toFixed(2)} s  ${command}`);
}

async function showPlans(command, read) {
  const queries = [];
  const watched = db.withPlugin({
    transformQuery({ node, queryId }) {
      queries.push(db.getExecutor().compileQuery(node, queryId));
      return node;
    },
    transformResult: async ({ result }) => result,
  });
  await read({ ...ledger, db: watched }, await getRequest(db, NAME));
  const steps = new Set();
  for (const query of queries) {
    const { rows } = await run(`explain query plan ${query.sql}`, ...query.parameters);
    for (const { detail } of rows) steps.add(detail);
  }
  console.log([command, ...steps].join('\n  '));
}

try {
  await fill();
  console.log(JSON.stringify((await readStatus(ledger, NAME)).counts));
  for (const [command, read] of COMMANDS) {
    if (flags.plans) await showPlans(command, read);
    else time(command);
  }
} finally {
  await db.destroy();
  if (flags.keep) console.log(`BULKFLOW_HOME=${home}`);
  else await rm(home, { recursive: true });
}

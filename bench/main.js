// Runs bulkflow and its peers in turn on the same schedulers: npm run bench -- [--rounds 3] [--only PATTERN]
import { parseArgs } from 'node:util';
import which from 'which';
import * as bulkflow from './contenders/bulkflow.js';
import * as htcondor from './contenders/htcondor.js';
import { bareArray, snakemake } from './contenders/snakemake.js';
import { bareChildren } from './contenders/temporal.js';
import { median } from './home.js';

const FAILED = ['--job-workflows', 'failed'];
const LIVES = 1000;
const SHORT_LIVES = 30_000;

const PRESENT = {
  htcondor: process.env.BULKFLOW_TEST_HTCONDOR,
  slurm: process.env.BULKFLOW_TEST_SLURM,
  mysql: process.env.BULKFLOW_TEST_MYSQL_URL,
  snakemake: which.sync('snakemake', { nothrow: true }),
};

/** Each gives seconds. It is left out if its name mentions a part that is missing. */
const CONTENDERS = {
  'htcondor queue: bulkflow': htcondor.bulkflowFilling,
  'htcondor queue: tuned DAGMan': htcondor.dagmanFilling,
  'htcondor queue: bare': htcondor.bareFilling,
  'htcondor: bulkflow': () => bulkflow.retries(500, 'htcondor'),
  'htcondor: bulkflow failed': () => bulkflow.retries(500, 'htcondor', ...FAILED),
  'htcondor: bulkflow failed, pack 10': () => bulkflow.retries(500, 'htcondor', ...FAILED, '--pack', 10),
  'htcondor: bulkflow shared': () => bulkflow.retries(500, 'htcondor-shared'),
  'htcondor: bulkflow shared, failed': () => bulkflow.retries(500, 'htcondor-shared', ...FAILED),
  'htcondor: bulkflow shared, failed, pack 10': () =>
    bulkflow.retries(500, 'htcondor-shared', ...FAILED, '--pack', 10),
  'htcondor: default DAGMan': () => htcondor.dagmanRetries(500, false),
  'htcondor: tuned DAGMan': () => htcondor.dagmanRetries(500, true),
  'htcondor: bare': () => htcondor.bareRetries(500),
  'slurm: bulkflow': () => bulkflow.retries(500, 'slurm'),
  'slurm: snakemake': () => snakemake(500, 'slurm'),
  'slurm: bare': () => bareArray(500),
  'local: bulkflow failed, pack 50': () => bulkflow.retries(5000, 'local', ...FAILED, '--pack', 50),
  'local: snakemake': () => snakemake(5000, 'local'),
  'lives: bulkflow': () => bulkflow.simulated(LIVES),
  'lives: bare children': () => bareChildren(LIVES),
  'short lives: sqlite': () => bulkflow.simulated(SHORT_LIVES, FAILED),
  'short lives: mysql': () =>
    bulkflow.onMysql((settings) => bulkflow.simulated(SHORT_LIVES, FAILED, settings)),
  'sandbox: 1 bulk': () => bulkflow.largeSandbox(1),
  'sandbox: 100 bulks': () => bulkflow.largeSandbox(100),
  'bulk size: 1': () => bulkflow.simulated(100, ['--bulk-size', 1]),
};

const timesFaster = (ours, peer, least) => [
  `${ours}, times faster than ${peer}`,
  (time) => time(peer) / time(ours),
  least,
  Infinity,
];
const within = (ours, floor, most) => [
  `${ours}, times as long as ${floor}`,
  (time) => time(ours) / time(floor),
  0,
  most,
];
const rate = (name, jobs, least) => [`${name}, jobs a second`, (time) => jobs / time(name), least, Infinity];

/** A title, its figure, and the least and most that meet the target. */
const TARGETS = [
  timesFaster('htcondor queue: bulkflow', 'htcondor queue: tuned DAGMan', 6),
  within('htcondor queue: bulkflow', 'htcondor queue: bare', 4),
  timesFaster('htcondor: bulkflow', 'htcondor: default DAGMan', 2),
  timesFaster('htcondor: bulkflow failed', 'htcondor: tuned DAGMan', 1),
  within('htcondor: bulkflow failed', 'htcondor: bare', 1.2),
  timesFaster('htcondor: bulkflow failed, pack 10', 'htcondor: tuned DAGMan', 3),
  timesFaster('htcondor: bulkflow shared', 'htcondor: default DAGMan', 2),
  timesFaster('htcondor: bulkflow shared, failed', 'htcondor: tuned DAGMan', 1),
  within('htcondor: bulkflow shared, failed', 'htcondor: bare', 1.2),
  timesFaster('htcondor: bulkflow shared, failed, pack 10', 'htcondor: tuned DAGMan', 3),
  timesFaster('slurm: bulkflow', 'slurm: snakemake', 5),
  within('slurm: bulkflow', 'slurm: bare', 1.4),
  timesFaster('local: bulkflow failed, pack 50', 'local: snakemake', 2),
  timesFaster('lives: bulkflow', 'lives: bare children', 0.9),
  rate('short lives: sqlite', SHORT_LIVES, 1500),
  rate('short lives: mysql', SHORT_LIVES, 1500),
  [
    'sandbox: seconds for each bulk after the first',
    (time) => (time('sandbox: 100 bulks') - time('sandbox: 1 bulk')) / 99,
    0,
    0.2,
  ],
  [
    'bulk size 500, times the rate of bulk size 1',
    (time) => LIVES / time('lives: bulkflow') / (100 / time('bulk size: 1')),
  ],
];

const { values } = parseArgs({
  options: { rounds: { type: 'string', default: '3' }, only: { type: 'string', default: '' } },
});
const missing = Object.keys(PRESENT).filter((part) => !PRESENT[part]);
if (missing.length > 0) console.log(`Left out: ${missing.join(', ')}. See docs/testing.md.`);
const chosen = Object.keys(CONTENDERS).filter(
  (name) => new RegExp(values.only).test(name) && !missing.some((part) => name.includes(part)),
);

const times = new Map(chosen.map((name) => [name, []]));
for (let round = 1; round <= Number(values.rounds); round++) {
  for (const name of chosen) {
    times.get(name).push(await CONTENDERS[name]());
    console.error(`Round ${round}, ${name}: ${times.get(name).at(-1).toFixed(2)} s`);
  }
}

const time = (name) => median(times.get(name) ?? [NaN]);
for (const name of chosen) console.log(`${time(name).toFixed(1).padStart(7)} s  ${name}`);
for (const [title, figureOf, least, most] of TARGETS) {
  const figure = figureOf(time);
  const verdict =
    least === undefined ? '' : `${figure >= least && figure <= most ? 'meets' : 'MISSES'} ${least || most}`;
  if (!Number.isNaN(figure)) console.log(`${figure.toFixed(2).padStart(9)}  ${verdict.padEnd(11)}  ${title}`);
}

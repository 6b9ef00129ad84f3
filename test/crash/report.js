import { groupBy } from '../../dist/model/collections.js';
import { PROMISES } from './judge.js';

const EXAMPLES = 10;

const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;

function table(rows) {
  const width = Math.max(...rows.map(([name]) => name.length));
  return rows.map(([name, ...values]) =>
    [name.padEnd(width), ...values.map((value) => String(value).padStart(8))].join(' '),
  );
}

function waitRows(what, waits) {
  const sorted = waits.toSorted((a, b) => a - b);
  if (sorted.length === 0) return [];
  return [
    [`${what}, median of ${sorted.length}`, seconds(sorted[sorted.length >> 1])],
    [`${what}, longest`, seconds(sorted.at(-1))],
  ];
}

export function report(run) {
  const steps = groupBy([...run.hits], ([moment]) => moment.split(':')[0]);
  const passed = groupBy(run.passed, (step) => step);
  const broken = groupBy(run.broken, ({ promise }) => promise);
  return [
    ...table([
      ['Kills', run.kills],
      ...[...run.figures].toSorted(([a], [b]) => a.localeCompare(b)),
      ['Moments hit', `${[...run.hits.values()].filter(Boolean).length} of ${run.hits.size}`],
      ...waitRows('Time that up took, with its repeats', run.upDurations),
      ...waitRows('From up to progress in the ledger', run.waits.all),
      ...waitRows('From up to the next result', run.waits.results),
      ['Duration', seconds(Date.now() - run.startedAt)],
    ]),
    '',
    ...table([
      ['Step, and kills around it', 'taken', 'before', 'after'],
      ...[...steps].map(([step, moments]) => [
        step,
        passed.get(step)?.length ?? 0,
        ...moments.map(([, count]) => count),
      ]),
    ]),
    '',
    ...Object.entries(PROMISES).flatMap(([key, promise]) => {
      const cases = broken.get(key) ?? [];
      if (cases.length === 0) return `${run.errors.length > 0 ? 'unknown' : 'kept   '} ${promise}`;
      return [
        `BROKEN  ${promise} (${cases.length})`,
        ...cases.slice(0, EXAMPLES).map(({ how }) => `          ${how}`),
      ];
    }),
    ...run.errors,
  ].join('\n');
}

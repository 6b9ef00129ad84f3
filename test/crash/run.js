// One run: its lanes side by side, and the figures that they share.
import { appendFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { backUpTemporal, faultsOf, killAtStep, killTemporal, killWorker } from './faults.js';
import { clearQueues, judge } from './judge.js';
import { Lane } from './lane.js';
import { awaitProgress, bringUp } from './recovery.js';
import { momentsOf } from './steps.js';
import { diceFor, linesOf, sleep, until } from './tools.js';
import { Workload } from './workload.js';

/** The scheduler has the jobs, and the ledger does not know: what submitting in one step cannot survive. */
const OPENING = 'submit/glite-prepare:after';

const FAULTS_PER_ROUND = 2;
const MISHAPS = { hang: 'Commands that hung', 'lose-reply': 'Replies lost', forget: 'Submissions forgotten' };

/** Requests count as stuck if they have not ended so long after the last fault. */
const DRAIN_LIMIT_MS = 150_000;

export class Run {
  kills = 0;
  figures = new Map();
  broken = [];
  errors = [];
  /** Milliseconds from each `up` to any progress, and to the next result. */
  waits = { all: [], results: [] };
  upDurations = [];
  /** Each step that a worker took. */
  passed = [];
  startedAt = Date.now();

  constructor({ folder, seed, killsWanted, schedulers, oneStep, temporal }) {
    Object.assign(this, { folder, seed, killsWanted, schedulers, oneStep, temporal });
    this.hits = new Map(momentsOf(schedulers).map((moment) => [moment, 0]));
  }

  wantsKills() {
    return this.kills < this.killsWanted && this.errors.length === 0 && !this.isInterrupted;
  }

  count(figure, amount = 1) {
    this.figures.set(figure, (this.figures.get(figure) ?? 0) + amount);
  }

  note(text) {
    appendFileSync(join(this.folder, 'faults.log'), `${new Date().toISOString()} ${text}\n`);
  }

  async play(name) {
    const lane = new Lane(name, this);
    const fail = (error) => this.errors.push(`${name}: ${error.stack}`);
    try {
      await lane.open();
      await bringUp(lane);
      const workload = new Workload(lane);
      let isOver = false;
      await Promise.all([
        torment(lane)
          .catch(fail)
          .finally(() => (isOver = true)),
        workload.keepBusy(() => isOver).catch(fail),
      ]);
      for (const mishap of Object.keys(MISHAPS)) rmSync(lane.path(mishap), { force: true });
      await until(DRAIN_LIMIT_MS, () => this.isInterrupted || workload.isFinished(), 300);
      await judge(lane, workload.specs);
      this.passed = this.passed.concat(linesOf(lane.path('passed')));
      for (const line of linesOf(lane.path('mishaps'))) this.count(MISHAPS[line.split(' ')[0]]);
    } catch (error) {
      fail(error);
    }
    await lane.close().catch(fail);
    if (lane.ledger) await clearQueues(lane).catch(fail);
  }
}

async function torment(lane) {
  const { run } = lane;
  if (run.hits.has(OPENING)) {
    await killAtStep(lane, diceFor(run.seed, lane.name), [OPENING], 60_000);
    await bringUp(lane);
  }
  await awaitProgress(lane);

  const deck = [];
  for (let round = 0; run.wantsKills(); round++) {
    const dice = diceFor(run.seed, lane.name, round);
    const otherDice = (...use) => diceFor(run.seed, lane.name, round, ...use);
    if (round % 3 === 0) backUpTemporal(lane);
    if (deck.length < FAULTS_PER_ROUND) deck.push(...dice.shuffle(faultsOf(lane)));
    const [first, second] = deck.splice(0, FAULTS_PER_ROUND);

    await first(lane, otherDice('first'));
    if (!lane.service('temporal')) await bringUp(lane);
    // With two workers, or one that is back soon, two steps fit into the time that a tracker takes to return.
    for (const turn of [1, 2]) if (!(await killAtStep(lane, otherDice('step', turn)))) break;
    await second(lane, otherDice('second'));
    for (const kill of dice.shuffle([killWorker, killTemporal])) {
      await sleep(dice.between(0, 1000));
      if (dice.chance(0.45)) await kill(lane, otherDice('random'));
    }
    await bringUp(lane, dice.chance(0.4) ? dice.between(200, 2000) : undefined);
    await awaitProgress(lane);
  }
}

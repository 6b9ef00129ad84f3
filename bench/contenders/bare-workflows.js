// The least that a child for each job can cost: it starts, takes one signal and ends.
import {
  condition,
  defineSignal,
  proxyActivities,
  setHandler,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';

const { signalAll } = proxyActivities({ startToCloseTimeout: '5m' });
const SLICE = 45;

export async function Parent(size) {
  const ends = [];
  for (let first = 0; first < size; first += SLICE) {
    const ids = [...Array(Math.min(SLICE, size - first)).keys()].map(
      (offset) => `${workflowInfo().workflowId}/${first + offset}`,
    );
    const children = await Promise.all(ids.map((workflowId) => startChild(Child, { workflowId })));
    ends.push(signalAll(ids), ...children.map((child) => child.result()));
  }
  await Promise.all(ends);
}

export async function Child() {
  let hasEnded = false;
  setHandler(defineSignal('ended'), () => void (hasEnded = true));
  await condition(() => hasEnded);
}

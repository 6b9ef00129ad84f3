// Counts Temporal's state transitions for each job, from which a cluster can be sized: node bench/transitions.js
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { SIMULATED, withHome } from './home.js';

const JOBS = 500;
const CASES = {
  'A workflow each': { jobWorkflows: 'all', command: [1e9] },
  'A workflow each, whose jobs outlast its start': {
    jobWorkflows: 'all',
    scheduler: 'local',
    slots: JOBS,
    command: ['sleep', '30'],
  },
  'jobWorkflows: failed, none failing': { jobWorkflows: 'failed', command: [1e9] },
  'jobWorkflows: failed, a tenth failing once': { jobWorkflows: 'failed', command: [10] },
  'Bulk size 1': { bulkSize: 1, jobs: JOBS / 10, command: [1e9] },
};

await withHome(async ({ bulkflow, services }) => {
  const connection = await Connection.connect({ address: services.temporalAddress });
  for (const [number, [title, spec]] of Object.entries(CASES).entries()) {
    const name = `case${number}`;
    await bulkflow.submit({ name, jobs: JOBS, bulkSize: JOBS, retryDelay: 0, scheduler: SIMULATED, ...spec });
    const { counts } = await bulkflow.wait(name);
    // The listing lags.
    await sleep(5000);
    let transitions = 0;
    for await (const { raw } of new Client({ connection }).workflow.list({
      query: `BulkflowRequest = '${name}'`,
    })) {
      transitions += Number(raw.stateTransitionCount);
    }
    console.log(`${(transitions / counts.total).toFixed(2).padStart(6)}  ${title}`);
  }
  await connection.close();
});

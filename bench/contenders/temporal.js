import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import pMap from 'p-map';
import { secondsOf, withHome } from '../home.js';
import { numbers } from './workload.js';

const logger = new DefaultLogger('ERROR');
Runtime.install({ logger });

/** On an embedded server as bulkflow starts it, with parents of 500. */
export const bareChildren = (jobs) =>
  withHome(async ({ services: { temporalAddress: address } }) => {
    const workflowsPath = fileURLToPath(new URL('bare-workflows.js', import.meta.url));
    const client = new Client({ connection: await Connection.connect({ address }) });
    const connection = await NativeConnection.connect({ address });
    async function signalAll(ids) {
      await pMap(ids, (id) => client.workflow.getHandle(id).signal('ended'), { concurrency: 8 });
    }
    const worker = await Worker.create({
      connection,
      taskQueue: 'bare',
      workflowBundle: await bundleWorkflowCode({ workflowsPath, logger }),
      activities: { signalAll },
      nonStickyToStickyPollRatio: 0.5,
    });
    const runParent = (parent) =>
      client.workflow.execute('Parent', { workflowId: `bare-${parent}`, taskQueue: 'bare', args: [500] });
    const seconds = await worker.runUntil(() =>
      secondsOf(() => Promise.all(numbers(jobs / 500).map(runParent))),
    );
    await Promise.all([connection.close(), client.connection.close()]);
    return seconds;
  });

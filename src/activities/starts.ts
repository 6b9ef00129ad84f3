/** Starts the workflows that have no parent. Each start is safe to repeat. */
import type { Client, WorkflowStartOptions } from '@temporalio/client';
import { searchAttributes, taskQueueOf, workflowIds, type Signals } from '../model/messages.js';
import type { RequestSpec } from '../model/spec.js';
import type { Request } from '../store/requests.js';

export async function startRequest(temporal: Client, storeId: string, spec: RequestSpec): Promise<void> {
  await temporal.workflow.start('RequestWorkflow', {
    workflowId: workflowIds.request(spec.name),
    taskQueue: taskQueueOf(storeId),
    workflowIdConflictPolicy: 'USE_EXISTING',
    args: [{ request: spec.name }],
    staticSummary: `${spec.input ? 'An input' : `${spec.jobs} ${spec.jobs === 1 ? 'job' : 'jobs'}`} on ${spec.scheduler}`,
    typedSearchAttributes: [{ key: searchAttributes.request, value: spec.name }],
  });
}

/** Only while there are blocks to queue, or whose locations matter. */
export async function startWorkQueue(temporal: Client, storeId: string, request: Request): Promise<void> {
  const { name, planned, killed, spec, unreleasedJobs } = request;
  if (killed || (planned && !(spec.sites && unreleasedJobs > 0))) return;
  await temporal.workflow.start('WorkQueueWorkflow', {
    workflowId: workflowIds.workQueue(name),
    taskQueue: taskQueueOf(storeId),
    workflowIdConflictPolicy: 'USE_EXISTING',
    args: [name],
    typedSearchAttributes: [{ key: searchAttributes.request, value: name }],
  });
}

function trackerOptions(storeId: string, scheduler: string): WorkflowStartOptions {
  return {
    workflowId: workflowIds.tracker(storeId, scheduler),
    taskQueue: taskQueueOf(storeId),
    workflowIdConflictPolicy: 'USE_EXISTING',
    args: [scheduler],
    staticSummary: `Follows all jobs on ${scheduler}`,
  };
}

export async function startTracker(temporal: Client, storeId: string, scheduler: string): Promise<void> {
  await temporal.workflow.start('TrackerWorkflow', trackerOptions(storeId, scheduler));
}

/** Also keeps alive a tracker that was just about to end. */
export async function summonTracker(temporal: Client, storeId: string, scheduler: string): Promise<void> {
  await temporal.workflow.signalWithStart('TrackerWorkflow', {
    ...trackerOptions(storeId, scheduler),
    signal: 'requestOpened' satisfies keyof Signals,
    signalArgs: [],
  });
}

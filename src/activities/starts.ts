/** Starts the workflows that have no parent. Each start is safe to repeat. */
import type { Client, WorkflowStartOptions } from '@temporalio/client';
import { searchAttributes, taskQueueOf, workflowIds, type BulkId, type Signals } from '../model/messages.js';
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

/** A request's work queue and its registration, each while it has something to do. */
export async function startCompanions(temporal: Client, storeId: string, request: Request): Promise<void> {
  const { name, planned, published, killed, spec, unreleasedJobs } = request;
  const start = (type: string, workflowId: string): Promise<unknown> =>
    temporal.workflow.start(type, {
      workflowId,
      taskQueue: taskQueueOf(storeId),
      workflowIdConflictPolicy: 'USE_EXISTING',
      args: [name],
      typedSearchAttributes: [{ key: searchAttributes.request, value: name }],
    });
  if (!killed && (!planned || (spec.sites && unreleasedJobs > 0)))
    await start('WorkQueueWorkflow', workflowIds.workQueue(name));
  if (!published) await start('RegistrationWorkflow', workflowIds.registration(name));
}

/** For a bulk whose workflow has ended or is lost. It goes on from wherever the ledger says the bulk is. */
export async function restartBulk(temporal: Client, storeId: string, id: BulkId): Promise<void> {
  await temporal.workflow.start('BulkJobWorkflow', {
    workflowId: workflowIds.bulk(id),
    taskQueue: taskQueueOf(storeId),
    workflowIdConflictPolicy: 'USE_EXISTING',
    args: [id],
    staticSummary: `Bulk ${id.bulk}, taken up again`,
    typedSearchAttributes: [
      { key: searchAttributes.request, value: id.request },
      { key: searchAttributes.bulk, value: id.bulk },
    ],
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

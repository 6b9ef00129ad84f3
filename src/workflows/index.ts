export { BulkJobWorkflow } from './bulk.js';
export { JobWorkflow } from './job.js';
export { RegistrationWorkflow } from './registration.js';
export { RequestWorkflow } from './request.js';
export { TrackerWorkflow } from './tracker.js';
export { WorkQueueWorkflow } from './work-queue.js';

// The SDK records a stack for every promise, which was a third of what a workflow cost. Each says what it waits for anyway.
Error.stackTraceLimit = 0;

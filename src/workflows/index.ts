export { BulkJobWorkflow } from './bulk.js';
export { JobWorkflow } from './job.js';
export { RegistrationWorkflow } from './registration.js';
export { RequestWorkflow } from './request.js';
export { TrackerWorkflow } from './tracker.js';
export { WorkQueueWorkflow } from './work-queue.js';

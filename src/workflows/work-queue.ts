import { setCurrentDetails } from '@temporalio/workflow';
import { watches } from './steps.js';

/** Queues a request's work a block at a time, then follows the data until every block is acquired. */
export async function WorkQueueWorkflow(request: string): Promise<void> {
  setCurrentDetails('Reading blocks and their locations');
  await watches.planWork(request);
  setCurrentDetails('Refreshing the locations of blocks that wait');
  await watches.mapLocations(request);
}

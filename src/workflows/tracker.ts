import { condition, continueAsNew, workflowInfo } from '@temporalio/workflow';
import { onSignals } from './signals.js';
import { watches } from './steps.js';

/** One heartbeating activity for all jobs of a scheduler, so that waiting adds no history. */
export async function TrackerWorkflow(scheduler: string): Promise<void> {
  const news = { requestOpened: false };
  onSignals({ requestOpened: () => (news.requestOpened = true) });

  await Promise.race([watches.track(scheduler), condition(() => workflowInfo().continueAsNewSuggested)]);
  // A request may have opened just after the activity's last look at the ledger.
  if (news.requestOpened) await continueAsNew<typeof TrackerWorkflow>(scheduler);
}

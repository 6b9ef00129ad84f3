import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';

/** A child that is already running was started by an earlier run of its parent, and carries on by itself. */
export async function unlessRunning<Handle>(starting: Promise<Handle>): Promise<Handle | undefined> {
  try {
    return await starting;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return undefined;
    throw error;
  }
}

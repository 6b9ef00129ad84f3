import { Context } from '@temporalio/activity';

const HEARTBEAT_INTERVAL_MS = 1000;

/** Heartbeats while `work` runs, so that a dead worker is noticed in seconds however long the work may take. */
export async function withHeartbeat<Result>(
  work: (cancelled: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const activity = Context.current();
  const timer = setInterval(() => activity.heartbeat(), HEARTBEAT_INTERVAL_MS);
  try {
    return await work(activity.cancellationSignal);
  } finally {
    clearInterval(timer);
  }
}

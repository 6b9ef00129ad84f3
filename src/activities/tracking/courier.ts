import { WorkflowNotFoundError } from '@temporalio/client';
import pMap from 'p-map';
import { groupBy } from '../../model/collections.js';
import { getBulk } from '../../store/bulks.js';
import { markChildrenLost } from '../../store/children.js';
import { dueMessages, markDelivered, type PendingMessage } from '../../store/outbox.js';
import { withRequest } from '../../store/requests.js';
import type { Services } from '../services.js';
import { restartBulk } from '../starts.js';

const MESSAGES_PER_ROUND = 200;
const SIGNAL_CONCURRENCY = 8;

/** Sends the outbox's signals. After a crash some go twice, which no workflow minds. */
export async function deliverMessages(services: Services, scheduler: string): Promise<boolean> {
  const { db } = services.ledger;
  const messages = await dueMessages(db, scheduler, MESSAGES_PER_ROUND);
  const arrived = await pMap(messages, (message) => send(services, message), {
    concurrency: SIGNAL_CONCURRENCY,
  });
  const unheard = new Set(messages.filter((_, position) => !arrived[position]));

  for (const [request, sent] of groupBy(messages, (message) => message.request)) {
    await withRequest(db, request, async (locked) => {
      await markDelivered(locked, sent);
      await markChildrenLost(
        locked,
        sent.flatMap((message) => (unheard.has(message) ? (message.job ?? []) : [])),
      );
    });
  }
  return messages.length > 0;
}

/** A bulk that lacks its workflow gets a new one. A job's is left to its bulk, or it would have no parent. */
async function send({ temporal, ledger }: Services, message: PendingMessage): Promise<boolean> {
  const { workflowId, signal, args, request, bulk } = message;
  try {
    await temporal.workflow.getHandle(workflowId).signal(signal, ...args);
    return true;
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
    if (bulk !== undefined && (await getBulk(ledger.db, { request, bulk })).state !== 'cleaned')
      await restartBulk(temporal, ledger.storeId, { request, bulk });
    return false;
  }
}

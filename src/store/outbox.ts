/** Signals are written here with the change they announce, and leave once Temporal has them. */
import { randomUUID } from 'node:crypto';
import { chunks } from '../model/collections.js';
import { workflowIds, type Signals } from '../model/messages.js';
import { canRelease, getRequest, isComplete, type Locked } from './requests.js';
import { ROWS_PER_STATEMENT, type Database, type OutboxRow } from './tables.js';

export type Message = {
  [Name in keyof Signals]: {
    readonly workflowId: string;
    readonly signal: Name;
    readonly args: Signals[Name];
    readonly bulk?: number;
    readonly job?: number;
    readonly dueAt?: number;
  };
}[keyof Signals];

export interface PendingMessage {
  readonly token: string;
  readonly workflowId: string;
  readonly signal: keyof Signals;
  readonly args: unknown[];
  readonly request: string;
  readonly bulk?: number;
  readonly job?: number;
}

export function toBulk({ request }: Locked, bulk: number): Pick<Message, 'workflowId' | 'bulk'> {
  return { workflowId: workflowIds.bulk({ request: request.name, bulk }), bulk };
}

/** A message replaces an undelivered one of the same kind to the same workflow. */
export async function post({ trx, request }: Locked, messages: readonly Message[]): Promise<void> {
  const rows = messages.map((message): OutboxRow => ({
    WorkflowID: message.workflowId,
    SignalName: message.signal,
    Arguments: JSON.stringify(message.args),
    Token: randomUUID(),
    Scheduler: request.spec.scheduler,
    Request: request.name,
    Bulk: message.bulk ?? null,
    Job: message.job ?? null,
    DueAt: message.dueAt ?? Date.now(),
  }));
  for (const chunk of chunks(rows, ROWS_PER_STATEMENT)) {
    await trx.replaceInto('bf_Outbox').values(chunk).execute();
  }
}

export function wakeRequest(locked: Locked): Promise<void> {
  return post(locked, [
    { workflowId: workflowIds.request(locked.request.name), signal: 'requestChanged', args: [] },
  ]);
}

/** Wakes the request's workflow if it now has a bulk to release, or may end. */
export async function notifyRequest(locked: Locked): Promise<void> {
  const request = await getRequest(locked.trx, locked.request.name);
  if (canRelease(request) || isComplete(request)) await wakeRequest(locked);
}

export async function withdraw({ trx }: Locked, workflowId: string): Promise<void> {
  await trx.deleteFrom('bf_Outbox').where('WorkflowID', '=', workflowId).execute();
}

export async function dueMessages(db: Database, scheduler: string, limit: number): Promise<PendingMessage[]> {
  const rows = await db
    .selectFrom('bf_Outbox')
    .selectAll()
    .where('Scheduler', '=', scheduler)
    .where('DueAt', '<=', Date.now())
    .orderBy('DueAt')
    .limit(limit)
    .execute();
  return rows.map((row) => ({
    token: row.Token,
    workflowId: row.WorkflowID,
    signal: row.SignalName,
    args: JSON.parse(row.Arguments) as unknown[],
    request: row.Request,
    bulk: row.Bulk ?? undefined,
    job: row.Job ?? undefined,
  }));
}

export async function markDelivered({ trx }: Locked, messages: readonly PendingMessage[]): Promise<void> {
  const tokens = messages.map((message) => message.token);
  await trx.deleteFrom('bf_Outbox').where('Token', 'in', tokens).execute();
}

import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import { RequestLayout } from '../model/layout.js';
import type { Schedulers } from '../schedulers/registry.js';
import type { Scheduler } from '../schedulers/scheduler.js';
import type { Ledger } from '../store/ledger.js';
import type { Request } from '../store/requests.js';

/** What the worker hands to every activity factory. */
export interface Services {
  readonly ledger: Ledger;
  readonly schedulers: Schedulers;
  readonly temporal: Client;
  readonly log: Logger;
}

/** The services, narrowed to one request. */
export interface Desk extends Services {
  readonly request: Request;
  readonly layout: RequestLayout;
  readonly scheduler: Scheduler;
}

export function schedulerNamed({ schedulers }: Services, name: string): Scheduler {
  const scheduler = schedulers.get(name);
  if (!scheduler) throw new Error(`This worker has no scheduler ${name}`);
  return scheduler;
}

export function deskFor(services: Services, request: Request): Desk {
  const layout = new RequestLayout(services.ledger.home, request);
  return { ...services, request, layout, scheduler: schedulerNamed(services, request.spec.scheduler) };
}

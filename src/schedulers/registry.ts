import { localScheduler } from './local/scheduler.js';
import type { Scheduler } from './scheduler.js';

export type Schedulers = ReadonlyMap<string, Scheduler>;

export function builtInSchedulers(home: string): Schedulers {
  return new Map([localScheduler(home)].map((scheduler) => [scheduler.name, scheduler]));
}

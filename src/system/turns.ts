import pLimit, { type LimitFunction } from 'p-limit';

/** Runs tasks of the same name in the order they came, and one after another unless told otherwise. */
export class Turns {
  readonly #lines = new Map<string, { readonly limit: LimitFunction; tasks: number }>();

  async take<Result>(name: string, task: () => Promise<Result>, atATime: number = 1): Promise<Result> {
    const line = this.#lines.get(name) ?? { limit: pLimit(atATime), tasks: 0 };
    this.#lines.set(name, line);
    line.tasks += 1;
    try {
      return await line.limit(task);
    } finally {
      if (--line.tasks === 0) this.#lines.delete(name);
    }
  }
}

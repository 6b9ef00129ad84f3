import pLimit, { type LimitFunction } from 'p-limit';

/** Runs tasks of the same name one after another, in the order they came. */
export class Turns {
  readonly #lines = new Map<string, LimitFunction>();

  take<Result>(name: string, task: () => Promise<Result>): Promise<Result> {
    const line = this.#lines.get(name) ?? pLimit(1);
    this.#lines.set(name, line);
    return line(task);
  }
}

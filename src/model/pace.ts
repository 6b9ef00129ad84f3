export interface ProgressPoint {
  readonly at: number;
  /** How many jobs were final by then. */
  readonly done: number;
}

/** A point records the step before it. Without a level stretch up to that step, a long lull would be drawn as a slope. */
export function withLulls(points: readonly ProgressPoint[], stepMs: number): ProgressPoint[] {
  return points.flatMap((point, index) => {
    const before = points[index - 1];
    const isAfterLull = before && point.at - before.at > 2 * stepMs && point.done !== before.done;
    return isAfterLull ? [{ at: point.at - stepMs, done: before.done }, point] : [point];
  });
}

/**
 * Jobs a second, from the oldest point of the last unbroken rise until now. A count that did not rise means
 * that jobs were resubmitted, so what came before says nothing. The points are oldest first.
 */
export function rateSince(points: readonly ProgressPoint[], now: ProgressPoint): number | null {
  const start = points.findLast((point, index) => point.done <= (points[index - 1]?.done ?? Infinity));
  if (!start || now.done <= start.done || now.at <= start.at) return null;
  if (now.done < (points.at(-1)?.done ?? 0)) return null;
  return (1000 * (now.done - start.done)) / (now.at - start.at);
}

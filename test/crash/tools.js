import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export { sleep };

export const beside = (path) => fileURLToPath(new URL(path, import.meta.url));

export const linesOf = (file) =>
  existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : [];

/** Gives the first true answer, or nothing once the time is up. */
export async function until(limitMs, ask, intervalMs = 100) {
  for (const deadline = Date.now() + limitMs; Date.now() < deadline; await sleep(intervalMs)) {
    const answer = await ask();
    if (answer) return answer;
  }
  return undefined;
}

/** Each use has dice of its own, so that the timing of one does not move the choices of another. */
export function diceFor(...names) {
  let throws = 0;
  const next = () =>
    createHash('sha256')
      .update(JSON.stringify([names, throws++]))
      .digest()
      .readUInt32BE() /
    2 ** 32;
  const between = (low, high) => low + Math.floor(next() * (high - low + 1));
  return {
    between,
    chance: (probability) => next() < probability,
    pick: (items) => items[between(0, items.length - 1)],
    shuffle: (items) =>
      items
        .map((item) => ({ item, place: next() }))
        .toSorted((a, b) => a.place - b.place)
        .map(({ item }) => item),
  };
}

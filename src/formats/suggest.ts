import { distance } from 'fastest-levenshtein';
import { MAX_NAME_LENGTH } from '../model/limits.js';

/** " Did you mean bulkSize?" if one of the choices is close to the word, or else nothing. */
export function didYouMean(word: string, choices: readonly string[]): string {
  if (word.length > MAX_NAME_LENGTH) return '';
  const gap = (choice: string): number => distance(word.toLowerCase(), choice.toLowerCase());
  const [closest] = choices.toSorted((a, b) => gap(a) - gap(b));
  const isClose = closest !== undefined && gap(closest) <= Math.max(1, Math.round(closest.length / 3));
  return isClose ? ` Did you mean ${closest}?` : '';
}

/** Reads nested Python dictionaries, lists and tuples of strings, without running them. */
import { MAX_DEPTH } from '../model/limits.js';
import { excerpt } from './text.js';

export type Literal = string | Literal[] | Map<string, Literal>;

/** A string that is never closed ends with its line, so that no text is scanned twice. */
const TOKEN = /#.*|r?'(?:[^'\\\n]|\\.)*'?|r?"(?:[^"\\\n]|\\.)*"?|\S/g;
const CLOSING = new Map([
  ['{', '}'],
  ['[', ']'],
  ['(', ')'],
]);
const MAX_TOKENS = 1_000_000;

function stringIn(token: string): string {
  const [, raw, , body] = /^(r?)(['"])((?:[^\\]|\\.)*)\2$/.exec(token) ?? [];
  if (body === undefined) throw new Error(`it has ${excerpt(token) || 'nothing'} where a value should be`);
  if (raw) return body;
  return body.replace(/\\(.)/g, (escape, character: string) => {
    if (!`\\'"`.includes(character)) throw new Error(`it has the escape ${escape}`);
    return character;
  });
}

export function parsePythonLiteral(text: string): Literal {
  const tokens: string[] = [];
  for (const [token] of text.matchAll(TOKEN)) {
    if (!token.startsWith('#') && tokens.push(token) > MAX_TOKENS)
      throw new Error(`it has more than the limit of ${MAX_TOKENS} tokens`);
  }
  let position = 0;
  const next = (): string => tokens[position++] ?? '';
  function skip(expected: string): void {
    if (next() !== expected)
      throw new Error(`it lacks ${expected || 'its end'} after ${excerpt(tokens[position - 2] ?? '')}`);
  }

  function value(depth: number): Literal {
    const opening = next();
    const closing = CLOSING.get(opening);
    if (!closing) return stringIn(opening);
    if (depth > MAX_DEPTH) throw new Error(`it is nested deeper than ${MAX_DEPTH}`);
    const items = opening === '{' ? new Map<string, Literal>() : ([] as Literal[]);
    while (tokens[position] !== closing) {
      if (Array.isArray(items)) {
        items.push(value(depth + 1));
      } else {
        const key = stringIn(next());
        skip(':');
        items.set(key, value(depth + 1));
      }
      if (tokens[position] !== closing) skip(',');
    }
    skip(closing);
    return items;
  }

  const whole = value(0);
  skip('');
  return whole;
}

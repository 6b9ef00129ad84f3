/** Finds the assignments in CMSSW's old configuration language, and where each stands in the text. */
import { InputError } from '../model/errors.js';
import { MAX_DEPTH, MAX_LINE_BYTES, MAX_PATH_LENGTH } from '../model/limits.js';
import { lineAt } from './text.js';

export interface Token {
  readonly text: string;
  readonly start: number;
  readonly end: number;
}

export interface Assignment {
  /** Such as `source.firstRun`, whether it was written nested or as a `replace`. */
  readonly path: string;
  /** A block's type, such as `PoolSource`. */
  readonly type?: string;
  /** The brace that opens a block or a vector. */
  readonly brace?: Token;
  closing?: Token;
  /** A scalar's one token, or a vector's items. */
  readonly values: Token[];
}

export interface Cfg {
  readonly assignments: readonly Assignment[];
  readonly hasIncludes: boolean;
}

/** A string that is never closed ends with its line, so that no text is scanned twice. */
const TOKEN =
  /(#.*|\/\/.*|\/\*[^]*?(?:\*\/|$))|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|\+=|[\w.+-]+(?<!\+)|\++(?!=)|\S/g;

const MAX_TOKENS = 1_000_000;

function firstTokens(text: string, count: number): Token[] {
  const tokens: Token[] = [];
  for (const { 0: whole, 1: comment, index } of text.matchAll(TOKEN)) {
    if (comment === undefined) tokens.push({ text: whole, start: index, end: index + whole.length });
    if (tokens.length === count) break;
  }
  return tokens;
}

export function isCfg(text: string): boolean {
  const [keyword, , equals, brace] = firstTokens(text.slice(0, MAX_LINE_BYTES), 4);
  return keyword?.text === 'process' && equals?.text === '=' && brace?.text === '{';
}

function tokenize(text: string, file: string): Token[] {
  for (const { 0: line, index } of text.matchAll(/[^\n]+/g)) {
    if (line.length > MAX_LINE_BYTES)
      throw new InputError(
        `${file}:${lineAt(text, index)}: longer than the limit of ${MAX_LINE_BYTES / 2 ** 20} MiB`,
      );
  }
  const tokens = firstTokens(text, MAX_TOKENS + 1);
  if (tokens.length > MAX_TOKENS)
    throw new InputError(`${file}: more than the limit of ${MAX_TOKENS} tokens`);
  return tokens;
}

export function parseCfg(text: string, file: string): Cfg {
  const tokens = tokenize(text, file);
  const assignments: Assignment[] = [];
  const opened = new Map<Token, Assignment>();
  const enclosing: { brace: Token; block?: Assignment }[] = [];
  const fail = (token: Token, problem: string): never => {
    throw new InputError(`${file}:${lineAt(text, token.start)}: ${problem}`);
  };

  for (const [position, token] of tokens.entries()) {
    const parent = enclosing.at(-1)?.block;
    if (token.text === '{') {
      if (enclosing.push({ brace: token, block: opened.get(token) }) > MAX_DEPTH) {
        fail(token, `nested deeper than ${MAX_DEPTH}`);
      }
    } else if (token.text === '}') {
      if (!enclosing.pop()) fail(token, 'this } closes nothing');
      if (parent) parent.closing = token;
    } else if (token.text === '=' && enclosing.length > 0) {
      const assignment = readAssignment(tokens.slice(position - 1, position + 3), parent);
      if (assignment.path.length > MAX_PATH_LENGTH)
        fail(token, `a name has over ${MAX_PATH_LENGTH} characters`);
      assignments.push(assignment);
      if (assignment.brace) opened.set(assignment.brace, assignment);
    } else if (token.text !== ',' && /^[{,]$/.test(tokens[position - 1]?.text ?? '')) {
      if (/^[,}]$/.test(tokens[position + 1]?.text ?? '')) parent?.values.push(token);
    }
  }
  const unclosed = enclosing.at(-1);
  if (unclosed) fail(unclosed.brace, 'this { is never closed');
  return { assignments, hasIncludes: tokens.some((token) => token.text === 'include') };
}

function readAssignment([name, , value, next]: readonly Token[], parent: Assignment | undefined): Assignment {
  const pathTo = (label: string = ''): string => (parent ? `${parent.path}.${label}` : label);
  if (value?.text === '{') return { path: pathTo(name?.text), brace: value, values: [] };
  if (next?.text !== '{') return { path: pathTo(name?.text), values: value ? [value] : [] };
  // A service has no label, and goes by its type.
  const label = name?.text === 'service' ? value?.text : name?.text;
  return { path: pathTo(label), type: value?.text, brace: next, values: [] };
}

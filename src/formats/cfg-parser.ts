/** Finds the assignments in CMSSW's old configuration language, and where each stands in the text. */
import { InputError } from '../model/errors.js';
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

const TOKEN =
  /(#.*|\/\/.*|\/\*[^]*?(?:\*\/|$))|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\+=|[\w.+-]+(?<!\+)|\S/g;

function tokenize(text: string): Token[] {
  return [...text.matchAll(TOKEN)]
    .filter(([, comment]) => comment === undefined)
    .map((match) => ({ text: match[0], start: match.index, end: match.index + match[0].length }));
}

export function isCfg(text: string): boolean {
  const [keyword, , equals, brace] = tokenize(text);
  return keyword?.text === 'process' && equals?.text === '=' && brace?.text === '{';
}

const MAX_DEPTH = 100;

export function parseCfg(text: string, file: string): Cfg {
  const tokens = tokenize(text);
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

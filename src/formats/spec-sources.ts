/** The places that settings come from, each able to say where a key stands in it. */
import {
  isNode,
  isMap,
  isScalar,
  Lexer,
  LineCounter,
  parseDocument,
  Parser,
  visit,
  type Document,
} from 'yaml';
import { InputError, messageOf } from '../model/errors.js';
import { MAX_DEPTH, MAX_SPEC_BYTES } from '../model/limits.js';
import { variableOf } from '../model/placeholders.js';
import { setting, type Environment } from '../system/environment.js';
import type { SpecKey } from './spec-schema.js';
import { excerpt, readText } from './text.js';

/** How many of a source's mistakes one error lists. */
export const MAX_PROBLEMS = 10;

const MAX_TOKENS = 400_000;
const MAX_ALIASES = 1000;

export type KeyPath = readonly PropertyKey[];

export interface Source {
  readonly values: Readonly<Record<string, unknown>>;
  placeOf(path: KeyPath): string;
  /** What it holds that a spec cannot. */
  readonly notes?: readonly string[];
}

function keyName([key, ...rest]: KeyPath): string {
  const steps = rest.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`));
  return excerpt(String(key) + steps.join(''));
}

export function objectSource(values: object): Source {
  return { values: { ...values }, placeOf: keyName };
}

export function flagSource(values: object): Source {
  const flagOf = (key: string): string =>
    `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
  return {
    values: { ...values },
    placeOf: (path) => (path[0] === 'command' ? keyName(path) : flagOf(String(path[0]))),
  };
}

/** What suits a machine or a site, rather than one request. */
const ENVIRONMENT_KEYS: readonly SpecKey[] = [
  'bulkSize',
  'maxAttempts',
  'retryDelay',
  'maxQueued',
  'jobWorkflows',
  'scheduler',
  'slots',
  'queue',
  'account',
];

export function environmentSource(env: Environment): Source {
  return {
    values: Object.fromEntries(ENVIRONMENT_KEYS.map((key) => [key, setting(env, variableOf(key))])),
    placeOf: ([key]) => variableOf(String(key)),
  };
}

/** Reads YAML, and so JSON too. */
export async function fileSource(file: string): Promise<Source> {
  const text = await readText(file, MAX_SPEC_BYTES);
  const excess = excessIn(text);
  if (excess) throw new InputError(`${file}: ${excess}`);
  const lineCounter = new LineCounter();
  // The failsafe schema keeps 007, 1e-3 and no as they were typed.
  const document = parseDocument(text, {
    schema: 'failsafe',
    customTags: ['null'],
    // The library's own check takes quadratic time.
    uniqueKeys: false,
    lineCounter,
    prettyErrors: false,
    logLevel: 'error',
  });
  const at = (offset: number | undefined): string =>
    offset === undefined ? file : `${file}:${lineCounter.linePos(offset).line}`;
  const [problem] = document.errors;
  if (problem) {
    const hint = hintAt(text.split('\n')[lineCounter.linePos(problem.pos[0]).line - 1] ?? '');
    throw new InputError(`${at(problem.pos[0])}: ${excerpt(problem.message)}. ${hint}`);
  }
  visit(document, {
    Map(_, { items }) {
      const seen = new Set<unknown>();
      for (const { key } of items) {
        if (!isScalar(key)) continue;
        if (seen.has(key.value)) throw new InputError(`${at(key.range?.[0])}: Map keys must be unique.`);
        seen.add(key.value);
      }
    },
  });
  if (!isMap(document.contents)) {
    throw new InputError(`${file}: must be a list of keys and values, such as "name: ttbar".`);
  }
  // Only editors read $schema.
  const { $schema, ...values } = valuesOf(document, file);
  return {
    values,
    placeOf: (path) => `${at(offsetOf(document, path))}: ${keyName(path)}`,
  };
}

/** What pasting brings along, which the parser's own words do not name. */
function hintAt(line: string): string {
  if (line.includes('\u00A0')) return 'This line has a no-break space. Type a plain one.';
  if (/^\s*```/.test(line)) return 'Remove the lines of the code fence.';
  if (/^\s*\/\//.test(line)) return 'A comment begins with #.';
  return 'Check the indentation, and put quotes around values that hold * { } [ ] , or a colon.';
}

/** A first pass, which stops at a limit. The full parser recurses, and holds everything. */
function excessIn(text: string): string | undefined {
  const parser = new Parser();
  let [tokens, aliases] = [0, 0];
  for (const token of new Lexer().lex(text)) {
    Array.from(parser.next(token));
    if (parser.stack.length > MAX_DEPTH) return `nested deeper than ${MAX_DEPTH}`;
    if (++tokens > MAX_TOKENS) return `more than the limit of ${MAX_TOKENS} YAML tokens`;
    if (token.startsWith('*') && ++aliases > MAX_ALIASES)
      return `more than the limit of ${MAX_ALIASES} aliases`;
  }
  return undefined;
}

function valuesOf(document: Document, file: string): Record<string, unknown> {
  try {
    return document.toJS() as Record<string, unknown>;
  } catch (error) {
    if (messageOf(error).startsWith('Excessive alias'))
      throw new InputError(`${file}: its aliases repeat a value more than the limit of 100 times`);
    throw new InputError(`${file}: ${excerpt(messageOf(error))}. A pattern such as "*.root" needs quotes.`);
  }
}

function offsetOf(document: Document, path: KeyPath): number | undefined {
  const pairs = isMap(document.contents) ? document.contents.items : [];
  const key = pairs.map((pair) => pair.key).find((node) => isScalar(node) && node.value === path[0]);
  const inner = path.length > 1 ? document.getIn(path, true) : undefined;
  return [inner, key].find((node) => isNode(node))?.range?.[0];
}

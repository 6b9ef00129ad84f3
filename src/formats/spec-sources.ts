/** The places that settings come from, each able to say where a key stands in it. */
import { isNode, isMap, isScalar, LineCounter, parseDocument, type Document } from 'yaml';
import { InputError, messageOf } from '../model/errors.js';
import { MAX_SPEC_BYTES } from '../model/limits.js';
import { variableOf } from '../model/placeholders.js';
import { setting, type Environment } from '../system/environment.js';
import type { SpecKey } from './spec-schema.js';
import { readText } from './text.js';

export type KeyPath = readonly PropertyKey[];

export interface Source {
  readonly values: Readonly<Record<string, unknown>>;
  placeOf(path: KeyPath): string;
  /** What it holds that a spec cannot. */
  readonly notes?: readonly string[];
}

function keyName([key, ...rest]: KeyPath): string {
  const steps = rest.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`));
  return String(key) + steps.join('');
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
  const lineCounter = new LineCounter();
  // The failsafe schema keeps 007, 1e-3 and no as they were typed.
  const document = parseDocument(await readText(file, MAX_SPEC_BYTES), {
    schema: 'failsafe',
    customTags: ['null'],
    lineCounter,
    prettyErrors: false,
    logLevel: 'error',
  });
  const at = (offset: number | undefined): string =>
    offset === undefined ? file : `${file}:${lineCounter.linePos(offset).line}`;
  const [problem] = document.errors;
  if (problem) {
    const hint = 'Check the indentation, and put quotes around values that hold * { } [ ] , or a colon.';
    throw new InputError(`${at(problem.pos[0])}: ${problem.message}. ${hint}`);
  }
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

function valuesOf(document: Document, file: string): Record<string, unknown> {
  try {
    return document.toJS() as Record<string, unknown>;
  } catch (error) {
    throw new InputError(`${file}: ${messageOf(error)}. A pattern such as "*.root" needs quotes.`);
  }
}

function offsetOf(document: Document, path: KeyPath): number | undefined {
  const pairs = isMap(document.contents) ? document.contents.items : [];
  const key = pairs.map((pair) => pair.key).find((node) => isScalar(node) && node.value === path[0]);
  const inner = path.length > 1 ? document.getIn(path, true) : undefined;
  return [inner, key].find((node) => isNode(node))?.range?.[0];
}

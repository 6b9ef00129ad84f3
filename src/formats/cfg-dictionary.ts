/** Writes in the old CMSSW language a configuration that ProdAgent kept as a Python dictionary. */
import { parsePythonLiteral, type Literal } from './python-literal.js';

type Dictionary = Map<string, Literal>;

/** Each section of the dictionary, and the keyword of its entries. */
const MODULES = {
  modules: 'module',
  es_modules: 'es_module',
  es_sources: 'es_source',
  es_prefers: 'es_prefer',
  services: 'service',
};
const SINGLES = { main_input: 'source', looper: 'looper' };
const PATHS = { sequences: 'sequence', paths: 'path', endpaths: 'endpath' };

/** The last two only list names from `modules`. */
const KNOWN = new Set([
  ...Object.keys({ ...MODULES, ...SINGLES, ...PATHS }),
  'procname',
  'psets',
  'schedule',
  'output_modules',
  'modules_with_secsources',
]);

const MAX_WRITTEN_LENGTH = 8 * 2 ** 20;

function misshapen(expected: string): never {
  throw new Error(`it has something else where ${expected} should be`);
}

const textOf = (value?: Literal): string => (typeof value === 'string' ? value : misshapen('a string'));
const listOf = (value?: Literal): Literal[] => (Array.isArray(value) ? value : misshapen('a list'));
const dictionaryOf = (value?: Literal): Dictionary =>
  value instanceof Map ? value : misshapen('a dictionary');

function braced(lines: readonly string[], separator: string = ''): string {
  const body = lines.join(`${separator}\n`);
  // Each level of nesting indents all that it holds.
  if (body.length > MAX_WRITTEN_LENGTH)
    throw new Error(`written out, it passes the limit of ${MAX_WRITTEN_LENGTH / 2 ** 20} MiB`);
  return `{\n${body.replace(/^/gm, '  ')}\n}`;
}

function parameters(set: Dictionary): string[] {
  return [...set]
    .filter(([name]) => !name.startsWith('@'))
    .map(([name, entry]) => {
      const [type, tracking, value] = listOf(entry);
      return `${tracking === 'untracked' ? 'untracked ' : ''}${textOf(type)} ${name} = ${written(value)}`;
    });
}

/** Strings still have the quotes that they had in the original. */
function written(value: Literal | undefined): string {
  if (Array.isArray(value)) return braced(value.map(written), ',');
  if (!(value instanceof Map)) return textOf(value);
  return `${value.has('@classname') ? `${property(value, '@classname')} ` : ''}${braced(parameters(value))}`;
}

function property(module: Dictionary, name: string): string {
  return module.has(name) ? textOf(listOf(module.get(name))[2]) : '';
}

export function cfgFromDictionary(text: string): string {
  const process = dictionaryOf(parsePythonLiteral(text));
  const unknown = [...process.keys()].find((key) => !KNOWN.has(key));
  if (unknown !== undefined) throw new Error(`it has an unknown section ${unknown}`);
  const section = (key: string): Dictionary => dictionaryOf(process.get(key) ?? new Map());
  const schedule = textOf(process.get('schedule') ?? '');
  const statements = [
    ...Object.entries(SINGLES).flatMap(([key, keyword]) =>
      section(key).size > 0 ? `${keyword} = ${written(section(key))}` : [],
    ),
    ...parameters(section('psets')),
    ...Object.entries(MODULES).flatMap(([key, keyword]) =>
      [...section(key)].map(([name, module]) => {
        const label = key === 'modules' ? name : property(dictionaryOf(module), '@label');
        return `${keyword}${label && ` ${label}`} = ${written(module)}`;
      }),
    ),
    ...Object.entries(PATHS).flatMap(([key, keyword]) =>
      [...section(key)].map(([name, members]) => `${keyword} ${name} = { ${textOf(members)} }`),
    ),
    ...(schedule ? [`schedule = { ${schedule} }`] : []),
  ];
  return `process ${textOf(process.get('procname'))} = ${braced(statements)}\n`;
}

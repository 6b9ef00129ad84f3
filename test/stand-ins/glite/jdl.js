// Parses JDL into plain objects with lower-case names. Expressions are kept as {raw: text}.
import { Refusal } from './cli.js';

const TOKEN = /\s+|(?:\/\/|#).*|\/\*[^]*?\*\/|("(?:[^"\\\n]|\\.)*"|[\w.]+|[=!<>]=|[^\s"])/y;
const ESCAPES = { n: '\n', t: '\t', b: '\b', r: '\r', f: '\f', '\\': '\\', '"': '"', "'": "'" };
const CLOSERS = new Map([
  ['(', ')'],
  ['[', ']'],
  ['{', '}'],
]);
const ENDS_VALUE = [';', ',', ')', ']', '}', undefined];

const syntaxError = (near) =>
  new Refusal(
    'AdSyntaxException',
    `The following parsing error(s) have been found:\nnear ${near ?? 'the end'}`,
  );
const isOperand = (token) => /^["\w.]/.test(token) && !/^is(nt)?$/i.test(token);

function tokenize(text) {
  const tokens = [];
  for (TOKEN.lastIndex = 0; TOKEN.lastIndex < text.length;) {
    const position = TOKEN.lastIndex;
    const match = TOKEN.exec(text);
    if (!match) throw syntaxError(text.slice(position, position + 30));
    if (match[1]) tokens.push(match[1]);
  }
  return tokens;
}

const unquote = (token) =>
  token.slice(1, -1).replace(/\\([0-3][0-7]{2}|[0-7]{1,2}|.)/g, (escape, code) => {
    if (/^[0-7]/.test(code)) return String.fromCharCode(Number.parseInt(code, 8));
    if (!ESCAPES[code]) throw syntaxError(escape);
    return ESCAPES[code];
  });

export function parseJdl(text) {
  const tokens = tokenize(text);
  let at = 0;
  const accept = (token) => tokens[at] === token && ++at > 0;
  const expect = (token) => {
    if (!accept(token)) throw syntaxError(tokens[at]);
  };

  function record(closer) {
    const attributes = {};
    while (!accept(closer)) {
      const name = tokens[at++];
      if (!/^[a-z_]\w*$/i.test(name ?? '')) throw syntaxError(name);
      expect('=');
      attributes[name.toLowerCase()] = value();
      if (tokens[at] !== closer) expect(';');
    }
    return attributes;
  }

  function list(closer) {
    const items = [];
    while (!accept(closer)) {
      if (items.length > 0) expect(',');
      items.push(value());
    }
    return items;
  }

  function value() {
    if (accept('[')) return record(']');
    if (accept('{')) return list('}');
    const first = at;
    while (!ENDS_VALUE.includes(tokens[at])) {
      const token = tokens[at++];
      // Either is the mark of a forgotten semicolon or of a stray quote.
      if (token === '=' || (isOperand(token) && isOperand(tokens[at] ?? ''))) throw syntaxError(token);
      if (CLOSERS.has(token)) list(CLOSERS.get(token));
    }
    if (at === first || !/["\w.)\]}]$/.test(tokens[at - 1])) throw syntaxError(tokens[at]);
    const raw = tokens.slice(first, at).join('');
    if (at === first + 1 && raw.startsWith('"')) return unquote(raw);
    return /^-?\d+$/.test(raw) ? Number(raw) : { raw };
  }

  if (!accept('[')) return record(undefined);
  const attributes = record(']');
  accept(';');
  expect(undefined);
  return attributes;
}

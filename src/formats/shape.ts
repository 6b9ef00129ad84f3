/** One pass over a large file's bytes, so that one past the limits is refused before it fills the memory. */
import { MAX_CELLS, MAX_DEPTH, MAX_LINE_BYTES, MAX_ROWS } from '../model/limits.js';

/** Says what is past a limit. */
export type ShapeCheck = (bytes: Buffer) => string | undefined;

/** What may separate a table's cells. */
export const DELIMITERS = [',', ';', '\t', '|'];

const [LF, CR, TAB, COMMA, SEMICOLON, BAR, QUOTE, BACKSLASH] = Buffer.from('\n\r\t,;|"\\');
const [OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = Buffer.from('[]{}');

export const tableShape: ShapeCheck = (bytes) => {
  let [feeds, returns, separators, lineStart] = [0, 0, 0, 0];
  for (let position = 0; position < bytes.length; position++) {
    const byte = bytes[position];
    if (byte === LF || byte === CR) {
      lineStart = position;
      if ((byte === LF ? ++feeds : ++returns) > MAX_ROWS) return `more than the limit of ${MAX_ROWS} lines`;
    } else if (position - lineStart > MAX_LINE_BYTES) {
      return `line ${Math.max(feeds, returns) + 1} is longer than the limit of ${MAX_LINE_BYTES / 2 ** 20} MiB`;
    } else if (byte === COMMA || byte === SEMICOLON || byte === TAB || byte === BAR) {
      if (++separators > MAX_CELLS) return `more than the limit of ${MAX_CELLS} cells`;
    }
  }
  return undefined;
};

export const jsonShape: ShapeCheck = (bytes) => {
  let [depth, entries, values] = [0, 0, 0];
  let [inString, isEscaped] = [false, false];
  for (let position = 0; position < bytes.length; position++) {
    const byte = bytes[position];
    // The other half of a character in UTF-16.
    if (byte === 0) continue;
    if (inString) {
      inString = isEscaped || byte !== QUOTE;
      isEscaped = !isEscaped && byte === BACKSLASH;
    } else if (byte === QUOTE) {
      inString = true;
    } else if (byte === CLOSE_LIST || byte === CLOSE_MAP) {
      depth--;
    } else if (byte === OPEN_LIST || byte === OPEN_MAP || byte === COMMA) {
      if (byte !== COMMA && ++depth > MAX_DEPTH) return `nested deeper than ${MAX_DEPTH}`;
      if (depth === 1 && ++entries > MAX_ROWS) return `more than the limit of ${MAX_ROWS} entries`;
      if (++values > MAX_CELLS) return `more than the limit of ${MAX_CELLS} values`;
    }
  }
  return undefined;
};

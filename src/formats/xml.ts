import { XMLParser } from 'fast-xml-parser';
import { SyntaxValidator } from 'fast-xml-validator';
import { InputError, messageOf } from '../model/errors.js';
import { excerpt } from './text.js';

export interface XmlElement {
  readonly name: string;
  readonly attributes: Readonly<Record<string, string>>;
  readonly children: readonly XmlElement[];
  /** Its own text, without the blanks around it. */
  readonly text: string;
}

type ParsedNode = Record<string, unknown>;

const PREDEFINED: Record<string, string> = {
  '&amp;': '&',
  '&lt;': '<',
  '&gt;': '>',
  '&quot;': '"',
  '&apos;': "'",
};

const parser = new XMLParser({
  preserveOrder: true,
  ignoreAttributes: false,
  attributeNamePrefix: '',
  ignoreDeclaration: true,
  ignorePiTags: true,
  parseTagValue: false,
  processEntities: false,
});

const MAX_TAGS = 200_000;
const MAX_TAG_LENGTH = 16 * 1024;

/** A comment, a CDATA section, or a tag with its quoted values. One that is never closed runs to the end. */
const MARKUP = /<!--[^]*?(?:-->|$)|<!\[CDATA\[[^]*?(?:\]\]>|$)|(<(?:[^"'>]+|"[^"]*"?|'[^']*'?){0,20000})/g;

/** The parser's time grows with the square of a tag's length. */
function excessIn(text: string): string | undefined {
  let tags = 0;
  for (const [, tag = ''] of text.matchAll(MARKUP)) {
    if (++tags > MAX_TAGS) return `more than the limit of ${MAX_TAGS} tags`;
    if (tag.length > MAX_TAG_LENGTH) return `a tag is longer than the limit of ${MAX_TAG_LENGTH / 1024} KiB`;
    if (tag.includes('<!ENTITY')) return 'declares an entity, which is not allowed. Write its text out.';
  }
  return undefined;
}

/** Gives the root element. The parser refuses nesting deeper than 100. */
export function parseXml(text: string, file: string): XmlElement {
  const excess = excessIn(text);
  if (excess) throw new InputError(`${file}: ${excess}`);
  try {
    SyntaxValidator.validate(text);
    const [root] = toElements(parser.parse(text) as ParsedNode[]);
    if (!root) throw new Error('it has no element');
    return root;
  } catch (error) {
    const line = error instanceof Error && 'line' in error ? `:${String(error.line)}` : '';
    throw new InputError(`${file}${line}: not well-formed XML: ${excerpt(messageOf(error))}`);
  }
}

function toElements(nodes: readonly ParsedNode[]): XmlElement[] {
  return nodes.flatMap(({ ':@': attributes = {}, ...node }) =>
    Object.entries(node)
      .filter(([name]) => name !== '#text')
      .map(([name, children]) => ({
        name,
        attributes: decoded(attributes as Record<string, string>),
        children: toElements(children as ParsedNode[]),
        text: decode((children as { '#text'?: string }[]).map((child) => child['#text'] ?? '').join('')),
      })),
  );
}

function decode(value: string): string {
  return value.replace(/&\w+;/g, (entity) => PREDEFINED[entity] ?? entity);
}

function decoded(attributes: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(attributes).map(([name, value]) => [name, decode(value)]));
}

/** Elements of this name at any depth, in document order. Letter case is ignored. */
export function descendants(element: XmlElement, name: string): XmlElement[] {
  return element.children.flatMap((child) =>
    child.name.toLowerCase() === name.toLowerCase() ? [child] : descendants(child, name),
  );
}

export function attribute(element: XmlElement, name: string): string | undefined {
  return Object.entries(element.attributes).find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
}

/** HTML in which every value is escaped unless it is itself markup. */
import { printableLines } from '../system/text.js';

export class Markup {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

type Content = Markup | string | number | false | null | readonly Content[];

function sourceOf(content: Content | undefined): string {
  if (content instanceof Markup) return content.source;
  if (typeof content === 'number') return String(Number(content.toFixed(3)));
  if (!content) return '';
  if (typeof content !== 'string') return content.map(sourceOf).join('');
  return printableLines(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function markup(parts: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(parts.map((part, index) => part + sourceOf(values[index])).join(''));
}

export function grouped(count: number): string {
  return count.toLocaleString('en-US');
}

/**
 * `${...}`, `{{name}}` or `{name}`. `updateConfig.sh` reads the same grammar on the node.
 * A `${` that is never closed takes the rest of its line, which holds no placeholder, rather than be scanned again.
 */
const BRACES = /\$\{[^}\n]*\}?|\{(\{[A-Za-z_]\w*\})\}|\{([A-Za-z_]\w*)\}/g;

export type TemplatePart = { readonly text: string } | { readonly placeholder: string };

export function parseTemplate(template: string): TemplatePart[] {
  const parts: TemplatePart[] = [];
  let text = '';
  let position = 0;
  for (const match of template.matchAll(BRACES)) {
    const [whole, escaped, placeholder] = match;
    text += template.slice(position, match.index);
    position = match.index + whole.length;
    if (placeholder === undefined) {
      text += escaped ?? whole;
    } else {
      parts.push({ text }, { placeholder });
      text = '';
    }
  }
  return [...parts, { text: text + template.slice(position) }];
}

export function placeholdersIn(template: string): string[] {
  return parseTemplate(template).flatMap((part) => ('placeholder' in part ? [part.placeholder] : []));
}

export function fillTemplate(template: string, values: ReadonlyMap<string, string>): string {
  return parseTemplate(template)
    .map((part) => ('text' in part ? part.text : (values.get(part.placeholder) ?? `{${part.placeholder}}`)))
    .join('');
}

/** The template that gives back exactly this text. */
export function escapeTemplate(text: string): string {
  return text.replace(BRACES, (whole) => (whole.startsWith('$') ? whole : `{${whole}}`));
}

/** The environment variable that carries a placeholder: `firstEvent` is `BULKFLOW_FIRST_EVENT`. */
export function variableOf(placeholder: string): string {
  return `BULKFLOW_${placeholder.replace(/([a-z\d])([A-Z])/g, '$1_$2').toUpperCase()}`;
}

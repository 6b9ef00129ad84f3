/** The spec's JSON Schema, from which editors offer completion and hover text. */
import { z } from 'zod';
import { KEY_HELP, SECTIONS } from './key-help.js';
import type { Spelling } from './spec-fields.js';
import { specSchema } from './spec-schema.js';

type Schema = z.core.JSONSchema.JSONSchema;

/** Zod cannot see what a field's own reader accepts, so such a field says that itself. */
function withSpelling(_: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || !('spelling' in value)) return value;
  const { spelling, ...derived } = value as Schema & { spelling: Spelling };
  if ('only' in spelling) return spelling.only;
  return { anyOf: [derived, spelling.or === 'item' ? derived.items : spelling.or] };
}

function described(section: Schema, prefix: string): Schema {
  const properties = Object.entries(section.properties ?? {}).map(([key, property]): [string, Schema] => {
    const schema = property as Schema;
    const inner = SECTIONS.some((name) => name === key) ? described(schema, `${key}.`) : schema;
    return [key, { description: KEY_HELP[(prefix + key) as keyof typeof KEY_HELP], ...inner }];
  });
  return { ...section, properties: Object.fromEntries(properties) };
}

/** No key is required, since flags and variables may supply any. */
export function specJsonSchema(): object {
  const derived = z.toJSONSchema(specSchema, { io: 'input', target: 'draft-7' });
  const schema = described(JSON.parse(JSON.stringify(derived), withSpelling) as Schema, '');
  const $schema = { description: 'Where an editor finds this schema.', type: 'string' };
  return { title: 'bulkflow request', ...schema, properties: { $schema, ...schema.properties } };
}

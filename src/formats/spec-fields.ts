/** The kinds of value a spec holds. Files, flags and variables all give text, so each kind reads text too. */
import ms, { type StringValue } from 'ms';
import { z } from 'zod';
import { InputError } from '../model/errors.js';
import { MAX_PATH_LENGTH } from '../model/limits.js';
import { setting, type Environment } from '../system/environment.js';
import { excerpt } from './text.js';

type JsonSchema = z.core.JSONSchema.JSONSchema;

/** For the JSON Schema: how a value is written, instead of or beside what zod derives. */
export type Spelling = { readonly only: JsonSchema } | { readonly or: JsonSchema | 'item' };

export function spelled<Field extends z.ZodType>(spelling: Spelling, field: Field): Field {
  return field.meta({ spelling });
}

/** To an editor, a bare `true` or `7` in YAML is not text. */
const SCALAR = { anyOf: [{ type: 'string' }, { type: 'number' }, { type: 'boolean' }] } satisfies JsonSchema;

const NOT_TEXT = 'must be text. In YAML, put quotes around a value such as "{seed}" or "a: b".';

export const text = spelled(
  { only: SCALAR },
  z
    .union([z.string(), z.number().transform(String)], { error: NOT_TEXT })
    .refine((value) => !value.includes('\0'), 'must not contain a NUL character.'),
);

export const filledText = text.refine((value) => value.trim() !== '', 'must not be empty.');

export const pathText = filledText.refine(
  (value) => value.length <= MAX_PATH_LENGTH,
  `must be at most ${MAX_PATH_LENGTH} characters long.`,
);

/** An address is kept in the ledger, and shown in messages. */
export const NO_PASSWORD = 'must not hold a password. Use a certificate or a token.';

/** Text of any value. An object from a file may have a key named toString. */
export function asTyped(value: unknown): string {
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean'
    ? String(value)
    : '...';
}

/** Reads text with `read`, which gives `undefined` for what it does not accept. */
export function parsed<Value>(
  expected: string,
  read: (typed: string) => Value | undefined,
): z.ZodType<Value, string | number> {
  return z.union([z.string(), z.number()], { error: `must be ${expected}.` }).transform((typed, context) => {
    const trimmed = String(typed).trim();
    const value = trimmed.length > MAX_PATH_LENGTH ? undefined : read(trimmed);
    if (value !== undefined) return value;
    context.addIssue(
      `must be ${expected}, not ${JSON.stringify(typeof typed === 'string' ? excerpt(typed) : typed)}.`,
    );
    return z.NEVER;
  });
}

export function wholeNumber(least: number, most: number): z.ZodType<number, string | number> {
  const number = parsed(`a whole number from ${least} to ${most}`, (typed) => {
    // 1e6 and 1_000 are safe to read. 1.000 and 1,000 mean different things in different countries.
    const value = /^\+?(\d+(_\d{3})*(\.0)?|\d+(\.\d+)?e\+?\d+)$/i.test(typed)
      ? Number(typed.replaceAll('_', ''))
      : NaN;
    return Number.isInteger(value) && value >= least && value <= most ? value : undefined;
  });
  const forms: JsonSchema[] = [
    { type: 'integer', minimum: least, maximum: most },
    { type: 'string', pattern: '^[+0-9]' },
  ];
  return spelled({ only: { anyOf: forms } }, number);
}

export function oneOf<const Choice extends string>(...choices: Choice[]): z.ZodType<Choice, Choice> {
  const choice = parsed(choices.join(' or '), (typed) =>
    choices.find((word) => word === typed.toLowerCase()),
  );
  return spelled({ only: { enum: choices } }, choice) as z.ZodType<Choice, Choice>;
}

function millisecondsIn(typed: string): number | undefined {
  const [clock, hours, minutes, seconds] = /^(\d+):([0-5]\d):([0-5]\d)$/.exec(typed) ?? [];
  const inUnits = clock ? `${Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)}s` : typed;
  // The library throws at longer text.
  if (inUnits.length > 99) return undefined;
  const value = ms(inUnits as StringValue) as number | undefined;
  return value !== undefined && value >= 0 && value <= ms('1y') ? Math.round(value) : undefined;
}

const BARE_NUMBER = /^[\d.]*$/;

/** In milliseconds. A bare number is seconds, as in ProdAgentConfig.xml. */
export const duration = parsed('a duration up to a year, such as 10s, 5m or 2h', (typed) =>
  millisecondsIn(BARE_NUMBER.test(typed) ? `${typed}s` : typed),
);

/** Here a bare number is refused: it is minutes to Slurm's users and seconds to HTCondor's. */
export const timeLimit = parsed('a time with its unit, such as 90s, 30m, 2h or 01:30:00', (typed) =>
  BARE_NUMBER.test(typed) ? undefined : millisecondsIn(typed) || undefined,
);

/** In MiB. As for the schedulers, a bare number is MiB and each unit is 1,024 of the one before. */
export const memory = parsed('an amount such as 500MB or 2GB', (typed) => {
  const [, amount, unit = 'm'] = /^(\d+(?:\.\d+)?) ?(?:([mgt])i?b?)?$/i.exec(typed) ?? [];
  return Math.ceil(Number(amount) * 1024 ** 'mgt'.indexOf(unit.toLowerCase())) || undefined;
});

const TRUTH = new Map([
  ['true', true],
  ['yes', true],
  ['false', false],
  ['no', false],
]);

export const yesOrNo = spelled(
  { only: { enum: [true, false, 'yes', 'no'] } },
  z.preprocess(
    (value: boolean | string): string => asTyped(value),
    parsed('true or false', (typed) => TRUTH.get(typed.toLowerCase())),
  ),
);

/** Text that needs no escaping in any scheduler's language. */
export const plainWord = parsed('letters, digits and . , : @ + / _ - only', (typed) =>
  /^\w[\w.,:@+/-]*$/.test(typed) ? typed : undefined,
);

/** A lone value stands for a list of one. */
export function listOf(
  item: z.ZodType<string, string | number>,
): z.ZodType<string[], string | readonly string[]> {
  const list = z.array(item, { error: 'must be a list, such as [a, b].' });
  return spelled(
    { or: 'item' },
    z.preprocess((value: string | readonly string[]) => (typeof value === 'string' ? [value] : value), list),
  );
}

/** In milliseconds. */
export function durationSetting(env: Environment, name: string, otherwise: string): number {
  const result = duration.safeParse(setting(env, name) ?? otherwise);
  if (!result.success) throw new InputError(`${name}: ${result.error.issues[0]?.message}`);
  return result.data;
}

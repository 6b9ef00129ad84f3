/** A site's rules for turning an LFN into a PFN: storage.xml, or its successor storage.json. */
import { existsSync } from 'node:fs';
import { createContext, runInContext } from 'node:vm';
import { z } from 'zod';
import { InputError, messageOf } from '../model/errors.js';
import { MAX_DEPTH, MAX_PATH_LENGTH, MAX_SPEC_BYTES } from '../model/limits.js';
import { didYouMean } from './suggest.js';
import { readText } from './text.js';
import { attribute, descendants, readXml } from './xml.js';

export interface StorageRule {
  readonly file: string;
  readonly protocol: string;
  readonly pattern: RegExp;
  readonly result: (match: RegExpExecArray) => string;
  /** The protocol that translates the LFN before the pattern sees it. */
  readonly chain?: string;
}

export interface Volume {
  readonly rse: string | undefined;
  readonly rules: readonly StorageRule[];
}

const protocolSchema = z.object({
  protocol: z.string(),
  prefix: z.string().nullish(),
  rules: z.array(z.object({ lfn: z.string(), pfn: z.string(), chain: z.string().nullish() })).nullish(),
});

const volumesSchema = z.array(
  z.object({
    site: z.string(),
    volume: z.string(),
    rse: z.string().nullish(),
    protocols: z.array(protocolSchema).default([]),
  }),
);

const TRANSLATION_LIMIT_MS = 2000;

/** A site's patterns can take exponential time, and only a script's time limit can stop one. */
const timed = createContext();

/** The first rule of the protocol that matches wins. A protocol that the file does not have is a mistake. */
export function translate(rules: readonly StorageRule[], protocol: string, lfn: string): string | undefined {
  timed['run'] = () => applyRules(rules, protocol, lfn);
  try {
    return runInContext('run()', timed, { timeout: TRANSLATION_LIMIT_MS }) as string | undefined;
  } catch (error) {
    // The time limit's error comes from the other context, so it is no instance of this one's Error.
    const problem =
      error instanceof InputError
        ? error.message
        : `take more than the limit of ${TRANSLATION_LIMIT_MS / 1000} s`;
    throw new InputError(`${rules[0]?.file}: the rules for ${protocol} ${problem}`);
  }
}

function applyRules(rules: readonly StorageRule[], protocol: string, lfn: string): string | undefined {
  const known = new Map<string, string | undefined>();
  const under = (wanted: string): string | undefined => {
    if (known.has(wanted)) return known.get(wanted);
    if (known.size > MAX_DEPTH) throw new InputError(`chain more than ${MAX_DEPTH} protocols`);
    // A chain that leads back here gives nothing, rather than going round for ever.
    known.set(wanted, undefined);
    const own = rules.filter((each) => each.protocol === wanted);
    if (own.length === 0 && rules.length > 0) {
      const hint = didYouMean(
        wanted,
        rules.map((each) => each.protocol),
      );
      throw new InputError(
        `${wanted === protocol ? 'are missing' : `chain to ${wanted}, which has none`}.${hint}`,
      );
    }
    for (const rule of own) {
      const path = rule.chain ? under(rule.chain) : lfn;
      const match = path === undefined ? null : rule.pattern.exec(path);
      if (!match) continue;
      const result = rule.result(match);
      if (result.length > MAX_PATH_LENGTH)
        throw new InputError(`give a name of over ${MAX_PATH_LENGTH} characters`);
      known.set(wanted, result);
      break;
    }
    return known.get(wanted);
  };
  return under(protocol);
}

/** A missing file has no rules. */
export async function readStorageXml(file: string): Promise<StorageRule[]> {
  if (!existsSync(file)) return [];
  const root = await readXml(file, 'storage-mapping');
  return descendants(root, 'lfn-to-pfn').map((rule) => {
    const needed = (name: string): string => {
      const value = attribute(rule, name);
      if (value === undefined) throw new InputError(`${file}: an lfn-to-pfn rule has no ${name}`);
      return value;
    };
    return {
      file,
      protocol: needed('protocol'),
      pattern: compile(needed('path-match'), file),
      result: filling(needed('result')),
      chain: attribute(rule, 'chain'),
    };
  });
}

/** Gives undefined if the file or the volume is missing. */
export async function readVolume(file: string, site: string, volume: string): Promise<Volume | undefined> {
  if (!existsSync(file)) return undefined;
  const volumes = parseVolumes(await readText(file, MAX_SPEC_BYTES), file);
  const found = volumes.find((each) => each.site === site && each.volume === volume);
  return (
    found && { rse: found.rse ?? undefined, rules: found.protocols.flatMap((each) => toRules(each, file)) }
  );
}

function parseVolumes(text: string, file: string): z.infer<typeof volumesSchema> {
  try {
    return volumesSchema.parse(JSON.parse(text));
  } catch (error) {
    const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
    const cause = issue ? `${issue.path.join('.') || 'top level'}: ${issue.message}` : messageOf(error);
    throw new InputError(`${file}: not a JSON list of volumes: ${cause}`);
  }
}

function toRules({ protocol, prefix, rules }: z.infer<typeof protocolSchema>, file: string): StorageRule[] {
  if (typeof prefix === 'string')
    return [{ file, protocol, pattern: /^/, result: ({ input }) => prefix + input }];
  return (rules ?? []).map(({ lfn, pfn, chain }) => ({
    file,
    protocol,
    pattern: compile(lfn, file),
    result: filling(pfn),
    chain: chain ?? undefined,
  }));
}

/** Patterns are anchored at the start only, as with Python's `re.match`. */
function compile(pattern: string, file: string): RegExp {
  try {
    return new RegExp(`^(?:${new RegExp(pattern).source})`);
  } catch (error) {
    throw new InputError(`${file}: ${messageOf(error)}`);
  }
}

function filling(template: string): StorageRule['result'] {
  return (match) => template.replace(/\$([1-9])/g, (_, group: string) => match[Number(group)] ?? '');
}

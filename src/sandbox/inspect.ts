import { resolve } from 'node:path';
import type { Draft } from '../formats/draft.js';
import { readJobConfig } from '../formats/job-config.js';
import { InputError } from '../model/errors.js';
import { placeholdersIn } from '../model/placeholders.js';
import type { RequestSpec } from '../model/spec.js';
import { spelledAs, type Table } from '../model/table.js';
import { checkConfigPlaceholders, checkPlaceholders, checkProgram } from './checks.js';
import { listSandbox, nameInSandbox, type SandboxDraft, type SandboxEntry } from './contents.js';

export interface ConfigTemplate {
  readonly source: string;
  readonly template: string;
}

/** A finished spec with its files, found fit to run. */
export interface Inspected {
  readonly spec: RequestSpec;
  /** Without the configuration file, whose template takes its place. */
  readonly entries: readonly SandboxEntry[];
  readonly config?: ConfigTemplate;
  readonly rows?: Table['rows'];
}

export async function inspect(draft: SandboxDraft & Pick<Draft, 'table'>, home: string): Promise<Inspected> {
  const { spec: configured, config } = await withConfig(draft);
  const text = configured.config?.language === 'text' ? config : undefined;
  const spec = withColumnsAsUsed(configured, text?.template ?? '');
  if (text) checkConfigPlaceholders(spec, text, draft.refuse);
  checkPlaceholders(spec, draft.refuse);
  const entries = await listSandbox(draft, home);
  await checkProgram(draft, entries);
  return {
    spec,
    config,
    rows: draft.table?.rows,
    entries: entries.filter((entry) => entry.name !== spec.config?.path),
  };
}

function withColumnsAsUsed(spec: RequestSpec, configText: string): RequestSpec {
  const { columns, command, outputs, env } = spec;
  if (!columns) return spec;
  const used = [...command, ...outputs, ...Object.values(env), configText].flatMap(placeholdersIn);
  return { ...spec, columns: spelledAs(columns, used) };
}

async function withConfig(draft: SandboxDraft): Promise<Omit<Inspected, 'entries'>> {
  const { directory, configFile } = draft.spec.sandbox;
  if (configFile === undefined) return { spec: draft.spec };
  const source = resolve(directory, configFile);
  try {
    const { language, template, renamed } = await readJobConfig(source, draft.spec);
    const spec: RequestSpec = {
      ...draft.spec,
      config: { path: nameInSandbox(directory, source), language },
      outputs: draft.spec.outputs.map((pattern) => renamed.get(pattern) ?? pattern),
    };
    return { spec, config: { source, template } };
  } catch (error) {
    if (error instanceof InputError) draft.refuse('config', error.message);
    throw error;
  }
}

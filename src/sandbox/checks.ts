/** Finds at submission the mistakes that would otherwise fail every job. */
import { access, constants, open } from 'node:fs/promises';
import { isAbsolute, normalize } from 'node:path';
import type { Refuse } from '../formats/spec-schema.js';
import { didYouMean } from '../formats/suggest.js';
import { placeholderNames } from '../model/identity.js';
import { placeholdersIn } from '../model/placeholders.js';
import type { RequestSpec } from '../model/spec.js';
import type { SandboxDraft, SandboxEntry } from './contents.js';

function placeholderProblem(template: string, known: readonly string[]): string | undefined {
  const unknown = placeholdersIn(template).find((name) => !known.includes(name));
  if (unknown === undefined) return undefined;
  const choices = known.map((name) => `{${name}}`);
  return (
    `unknown placeholder {${unknown}}.${didYouMean(`{${unknown}}`, choices)} ` +
    `This request has ${choices.join(', ')}. For the text itself, write {{${unknown}}}.`
  );
}

export function checkPlaceholders(spec: RequestSpec, refuse: Refuse): void {
  const known = placeholderNames(spec);
  const templates = { command: spec.command, outputs: spec.outputs, env: Object.values(spec.env) };
  for (const key of ['command', 'outputs', 'env'] as const) {
    const problem = templates[key].map((template) => placeholderProblem(template, known)).find(Boolean);
    if (problem) refuse(key, problem);
  }
}

export function checkConfigPlaceholders(
  spec: RequestSpec,
  { source, template }: { readonly source: string; readonly template: string },
  refuse: Refuse,
): void {
  const known = placeholderNames(spec);
  for (const [index, line] of template.split('\n').entries()) {
    const problem = placeholderProblem(line, known);
    if (problem) refuse('config', `${source}:${index + 1}: ${problem}`);
  }
}

/** Set-up lines may fetch or build the program, so with any of those nothing can be said. */
export async function checkProgram(
  { spec, refuse }: SandboxDraft,
  entries: readonly SandboxEntry[],
): Promise<void> {
  const [program = ''] = spec.command;
  if (spec.setup.length > 0 || isAbsolute(program) || placeholdersIn(program).length > 0) return;
  const entry = entries.find(({ name, isFolder }) => name === normalize(program) && !isFolder);
  if (!program.includes('/')) {
    if (entry && program.includes('.')) refuse('command', `write ./${program} to run the file of that name.`);
    return;
  }
  if (!entry)
    return refuse('command', `${program} is not in the sandbox. Check the path, and list the file there.`);
  await access(entry.source, constants.X_OK).catch(() =>
    refuse('command', `${program} is not executable. Run: chmod +x ${entry.source}`),
  );
  if (/^#![^\n]*\r/.test(await beginningOf(entry.source))) {
    refuse(
      'command',
      `${program} has Windows line ends, which no node can run. Run: dos2unix ${entry.source}`,
    );
  }
}

async function beginningOf(path: string): Promise<string> {
  const file = await open(path);
  const { buffer, bytesRead } = await file.read({ length: 256 }).finally(() => file.close());
  return buffer.toString('latin1', 0, bytesRead);
}

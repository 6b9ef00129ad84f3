import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { describe, expect, test } from 'vitest';
import { builtFile } from '../../src/system/files.js';
import * as workflows from '../../src/workflows/index.js';
import { releases } from './releases.js';

Runtime.install({ logger: new DefaultLogger('ERROR') });

function runsIn(folder: string) {
  return readdirSync(join(folder, 'histories')).map((file) => {
    const history = JSON.parse(readFileSync(join(folder, 'histories', file), 'utf8'));
    // Children's ids derive from the real one.
    const { workflowId, workflowType } = history.events[0].workflowExecutionStartedEventAttributes;
    return { file, history, workflowId, type: workflowType.name };
  });
}

/** Each run's error, or undefined. */
async function replay(runs: ReturnType<typeof runsIn>) {
  const options = { workflowBundle: { codePath: builtFile('workflows.bundle.js') } };
  const errors: (Error | undefined)[] = [];
  for await (const { error } of Worker.runReplayHistories(options, runs)) errors.push(error);
  return errors;
}

test('every workflow type has a recorded history', () => {
  const recorded = releases.flatMap(({ folder }) => runsIn(folder).map(({ type }) => type));
  expect(new Set(recorded)).toEqual(new Set(Object.keys(workflows)));
});

describe.each(releases)('the histories of $version', ({ folder }) => {
  test("replay on today's workflows", async () => {
    const runs = runsIn(folder);
    const errors = await replay(runs);
    expect(errors.map((error, index) => [runs[index]!.file, error?.message])).toEqual(
      runs.map(({ file }) => [file, undefined]),
    );
  });

  test('are refused once a step differs', async () => {
    const run = runsIn(folder).find(({ file }) => file.includes('BulkJobWorkflow-completed'))!;
    const step = run.history.events.find((event) => event.activityTaskScheduledEventAttributes);
    step.activityTaskScheduledEventAttributes.activityType.name = 'anotherStep';
    expect(await replay([run])).toMatchObject([
      { name: 'DeterminismViolationError', message: expect.stringContaining('anotherStep') },
    ]);
  });
});

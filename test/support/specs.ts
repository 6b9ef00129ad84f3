import type { RequestSpec } from '../../src/model/spec.js';

export const specOf = (changes: Partial<RequestSpec> = {}): RequestSpec => ({
  name: 'demo',
  command: ['true'],
  setup: [],
  env: {},
  outputs: [],
  submitterPath: '/usr/bin:/bin',
  jobs: 10,
  firstRun: 55,
  bulkSize: 4,
  release: 'auto',
  maxQueued: 5000,
  jobWorkflows: 'all',
  scheduler: 'local',
  resources: { directives: [] },
  pack: 1,
  priority: 0,
  proxy: false,
  maxAttempts: 3,
  retryDelayMs: 0,
  ...changes,
});

import { defineConfig } from 'vitest/config';

/** Left to CI, so that a first `npm test` takes a few minutes. */
const LONG_SUITES = [
  'test/{crash,docs,install,upgrades}/**',
  'test/cli/{recovery,retries,web-ui}.test.ts',
  'test/guards/{limits,services}.test.ts',
  'test/{locations,outputs}/requests.test.ts',
  'test/schedulers/glite.test.ts',
];

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: process.env.CI ? [] : LONG_SUITES,
    globalSetup: 'test/support/global-setup.ts',
    setupFiles: 'test/support/setup.ts',
    // Most tests wait on other processes, so three files at a time suit even two cores.
    maxWorkers: 3,
    testTimeout: 120_000,
    hookTimeout: 90_000,
    expect: { poll: { timeout: 60_000, interval: 250 } },
  },
});

import { describe, test } from 'vitest';
import which from 'which';

/** A suite that needs something real. Without it the suite is skipped, except in CI, where it fails. */
export function describeWith(title: string, part: string | null | undefined, suite: (part: string) => void) {
  if (part) return describe(title, () => suite(part));
  return test.skipIf(!process.env.CI)(title, () => {
    throw new Error('The real part that this suite needs is missing: see docs/testing.md');
  });
}

export const samples = process.env.BULKFLOW_SAMPLES;
export const mysqlUrl = process.env.BULKFLOW_TEST_MYSQL_URL;
export const program = (name: string) => which.sync(name, { nothrow: true });
export const gridTool = (name: string) =>
  process.env.BULKFLOW_TEST_GRID_TOOLS && `${process.env.BULKFLOW_TEST_GRID_TOOLS}/bin/${name}`;

import { findTemporal } from '../../src/embedded/temporal-executable.js';

export async function setup() {
  process.env.BULKFLOW_TEMPORAL_BIN = await findTemporal(process.env, console.log);
}

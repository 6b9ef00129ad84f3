import fc from 'fast-check';

fc.configureGlobal({ seed: Number(process.env.BULKFLOW_TEST_SEED ?? 2006) });

/** The largest seed that CMSSW's default engine, HepJamesRandom, accepts. */
export const MAX_SEED = 900_000_000;

/** A full CMSSW configuration seeds about fifty engines. Times `MAX_JOBS`, this fills the seed space. */
export const SEEDS_PER_JOB = 90;

/**
 * Seeds walk the whole space in steps of this size. It shares no factor with `MAX_SEED`, so none repeats;
 * neighbouring jobs get distant seeds; and every product stays exact in a double, which is all awk has.
 */
export const SEED_STEP = 6_180_341;

/** The first seed of a job. Its further seeds, and then the next run's, follow at `SEED_STEP`. */
export function seedOf(request: string, run: number): number {
  const position = (run * SEEDS_PER_JOB) % MAX_SEED;
  return ((startOf(request) + position * SEED_STEP) % MAX_SEED) + 1;
}

/** Two requests start far apart, and one name gives the same seeds on every machine. */
function startOf(request: string): number {
  let start = 0;
  for (const character of request) start = ((start + character.charCodeAt(0)) * 1_000_003) % MAX_SEED;
  return start;
}

/** How a rewritten CMSSW configuration asks the node for the job's nth seed, counting from 0. */
export function seedPlaceholder(nth: number): string {
  return `{bulkflowSeed${nth}}`;
}

import type { Need } from './matching.js';
import type { Site } from './site-map.js';
import type { InputFile, JobInput } from './splitting.js';

/** Enough to ask where a block is. */
export interface BlockRef {
  readonly name: string;
  /** Where it was first written. `null` if DBS does not say; absent if DBS has not been asked. */
  readonly origin?: string | null;
  /** For a catalogue file, which knows where files are and not blocks. */
  readonly members?: readonly string[];
}

/** What a block's jobs read. Monte Carlo reads none. */
export interface Reading {
  readonly block?: BlockRef;
  readonly parents: readonly BlockRef[];
}

export interface Placement {
  /** Absent until a look-up has succeeded. */
  readonly need?: Need;
  /** Absent for jobs that may run anywhere. */
  readonly sites?: readonly Site[];
  readonly reason?: string;
}

/** WMCore's WorkQueue element. */
export interface PlannedElement extends Reading, Placement {
  readonly jobCount: number;
  readonly inputs: readonly JobInput[];
  /** What the jobs were cut from, for an audit of their coverage. */
  readonly files: readonly Pick<InputFile, 'name' | 'events'>[];
}

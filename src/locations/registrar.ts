import type { OutputBlock, Subscription } from '../model/output-blocks.js';

/**
 * A service that is told of closed blocks. Every write is safe to repeat: it is looked for first, and read
 * back after any error, since a call may fail after doing its work.
 */
export interface Registrar {
  register(block: OutputBlock): Promise<void>;
}

/** PhEDEx or Rucio. `register` injects a block's files at its storage, and closes the block. */
export interface Transfers extends Registrar {
  /** For the whole dataset, later blocks included. At least one of its blocks is registered. */
  subscribe(dataset: string, subscription: Subscription): Promise<void>;
  /** Why the service would refuse this subscription, if it would. */
  problemWith(subscription: Subscription): Promise<string | undefined>;
}

import { expect, test } from 'vitest';
import { User } from '../support/user.js';
import { follow } from './follow.js';

const skimmer = new User();

test('the skim guide', async () => {
  await follow(skimmer, 'docs/guides/skim.md', 'failing-site');
  expect(await skimmer.json('verify', 'muons')).toMatchObject({ ok: true, intactFiles: 40 });
});

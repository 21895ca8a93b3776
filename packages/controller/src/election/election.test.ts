import { expect, test } from 'vitest';
import { decideLeaseAction, PRECEDENCE_MS } from './election.ts';

const createMember = (incarnation, overrides) => ({
  incarnation,
  name: incarnation,
  role: 'controller',
  state: 'active',
  ready: true,
  drain: false,
  priority: 0,
  expiresAt: 2000,
  ...overrides,
});

function getDecision({ holder, expiresAt = 2000, own, other, ...overrides }) {
  const members = [createMember('own', own), createMember('other', other)];
  const lease = { epoch: 1, holder, expiresAt };
  return decideLeaseAction({
    self: 'own',
    isEligible: true,
    lease,
    members,
    now: 1000,
    holderIsDead: false,
    hasStableConnection: true,
    connectedBackups: ['other'],
    vacantMs: 0,
    ...overrides,
  });
}

test.each([
  ['lead', 'beside an equal', {}],
  ['resign', 'for a higher priority', { other: { priority: 1 } }],
  ['lead', 'if that one has no link to it', { other: { priority: 1 }, connectedBackups: [] }],
  ['lead', 'if that one is not ready', { other: { priority: 1, ready: false } }],
  ['lead', 'if that one has expired', { other: { priority: 1, expiresAt: 1000 } }],
  ['lead', 'if that one is a worker', { other: { priority: 1, role: 'worker' } }],
  ['lead', 'if that one is drained', { other: { priority: 1, drain: true } }],
  ['resign', 'when drained itself', { own: { priority: 9, drain: true } }],
  ['lead', 'when drained with nobody to follow', { own: { drain: true }, other: { state: 'left' } }],
  ['resign', 'when ineligible', { isEligible: false }],
])('the leader decides to %s %s', (expected, _, state) => {
  expect(getDecision({ holder: 'own', ...state })).toBe(expected);
});

test.each([
  ['follow', 'a live leader, even a lower one', { own: { priority: 1 } }],
  ['take', 'a lease that has run out', { expiresAt: 1000 }],
  ['follow', 'if the database was away meanwhile', { expiresAt: 1000, hasStableConnection: false }],
  ['take', 'the lease of a dead leader at once, even a higher one', { holderIsDead: true, other: { priority: 1 } }],
  ['take', 'the lease of one that has left', { other: { state: 'left' } }],
  ['await', 'a better candidate', { holder: null, other: { priority: 1 } }],
  ['take', 'what that one leaves vacant', { holder: null, other: { priority: 1 }, vacantMs: PRECEDENCE_MS }],
  ['await', 'while ineligible', { holder: null, isEligible: false }],
  ['await', 'while marked lost', { holder: null, own: { state: 'lost' } }],
])('a backup decides to %s %s', (expected, _, state) => {
  expect(getDecision({ holder: 'other', ...state })).toBe(expected);
});

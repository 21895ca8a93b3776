import { expect, test } from 'vitest';
import { resolveGroupPermissions } from './group-roles.ts';
import { readSettings } from '../config/settings.ts';

const RULES = ['cn=it,ou=groups=admin', 'desk=viewer', 'shop=submitter:orders+returns', 'depot=submitter:stock+orders'];

test.each([
  [['desk', 'cn=it,ou=groups'], { role: 'admin', profiles: [] }],
  [['shop', 'desk'], { role: 'viewer', profiles: [] }],
  [['shop', 'depot'], { role: 'submitter', profiles: ['orders', 'returns', 'stock'] }],
  [['Desk', 'admin', '*'], undefined],
])('the groups %j get %j', (groups, expected) => {
  expect(resolveGroupPermissions(RULES, groups)).toEqual(expected);
});

test('the group * matches every user', () => {
  expect(resolveGroupPermissions(['*=viewer'], [])?.role).toBe('viewer');
});

test.each([
  [{ oidcRoles: 'it=boss' }, 'has "it=boss"'],
  [{ oidcRoles: undefined }, 'nobody could sign in'],
  [{ oidcClientId: undefined }, 'are needed together'],
  [{ oidcIssuer: 'http://id.example.com' }, 'must be an https:// URL'],
])('a controller does not start with %j', (invalidFlags, message) => {
  const validFlags = { oidcIssuer: 'https://id.example.com', oidcClientId: 'yard', oidcRoles: 'it=admin' };
  expect(() => readSettings('controller', { ...validFlags, ...invalidFlags }, {})).toThrow(message);
});

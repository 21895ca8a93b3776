import { BlockList, isIP, isIPv6 } from 'node:net';

const getAddressFamily = (address: string): 'ipv4' | 'ipv6' => (isIPv6(address) ? 'ipv6' : 'ipv4');

/** An address, or a range such as `10.0.0.0/8`. */
export function isAddressRange(range: string): boolean {
  const [, address = '', bits = '0'] = /^([^/]*)(?:\/(\d+))?$/.exec(range) ?? [];
  return isIP(address) > 0 && Number(bits) <= (isIPv6(address) ? 128 : 32);
}

export type AddressMatcher = (address: string) => boolean;

/** Returns a predicate for membership in any of `ranges`, or `undefined` if `ranges` is empty. */
export function createAddressMatcher(ranges: string[]): AddressMatcher | undefined {
  if (ranges.length === 0) return undefined;
  const list = new BlockList();
  for (const range of ranges) {
    const [address, bits] = range.split('/') as [string, string?];
    list.addSubnet(address, Number(bits ?? (isIPv6(address) ? 128 : 32)), getAddressFamily(address));
  }
  return (address) => list.check(address, getAddressFamily(address));
}

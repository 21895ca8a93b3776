import picomatch from 'picomatch';
import { createAddressMatcher, type AddressMatcher } from '../security/address-ranges.ts';

/** The node names and addresses that may join. An empty list allows all. */
export class AllowList {
  #matchesName: ((name: string) => boolean) | undefined;
  #matchesAddress: AddressMatcher | undefined;

  constructor({ allowNames, allowAddresses }: { allowNames: string[]; allowAddresses: string[] }) {
    if (allowNames.length > 0) this.#matchesName = picomatch(allowNames);
    this.#matchesAddress = createAddressMatcher(allowAddresses);
  }

  /**
   * Returns the reason for rejecting a node, or `undefined` if it may join. Without `name`, only `address` is checked.
   */
  getRejectionReason(address: string, name: string | undefined): string | undefined {
    if (this.#matchesAddress?.(address) === false)
      return `the address ${address} is not in the controller's allowAddresses`;
    if (name !== undefined && this.#matchesName?.(name) === false)
      return `the name "${name}" is not in the controller's allowNames`;
    return undefined;
  }
}

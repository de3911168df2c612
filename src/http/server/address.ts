import { check, checkOptions } from '../../engine/options.js';
import { count, rule } from '../../engine/rules.js';

/** The options of `addressKey`. */
export interface AddressKeyOptions {
  /** The leading bits of an IPv6 address that name one client. Default: 56, a common allotment for one home. */
  readonly ipv6Subnet?: number | undefined;
}

const rules = {
  ipv6Subnet: count(1, 128),
};
const addressRule = rule('a string', (value) => typeof value === 'string');

const IPV4 = /^(\d{1,3}(?:\.\d{1,3}){3})(?::\d+)?$/;
/** The first 96 bits of the addresses that stand for an IPv4 client: on a dual-stack socket, and behind NAT64. */
const IPV4_CARRIERS = ['0:0:0:0:0:ffff', '64:ff9b:0:0:0:0'];

/** The URL parser is the one reader of IPv6 that every runtime has. It gives the shortest form. */
function canonical(text: string): string | undefined {
  if (!/^[\da-f:.]+$/i.test(text)) return undefined;
  try {
    return new URL(`http://[${text}]`).hostname.slice(1, -1);
  } catch {
    return undefined;
  }
}

function groupsOf(address: string): number[] {
  const [head = [], tail = []] = address.split('::').map((half) => (half ? half.split(':') : []));
  return [...head, ...Array(8 - head.length - tail.length).fill('0'), ...tail].map((hex) => Number.parseInt(hex, 16));
}

const written = (groups: readonly number[]): string => groups.map((group) => group.toString(16)).join(':');

/**
 * One key for all the ways in which a client's address can appear: without port, brackets or zone, an IPv4 address
 * that came as IPv6 as itself, and any other IPv6 address as its subnet. Text that is no address comes back as it is.
 * @example
 * addressKey('203.0.113.7:50412'); // '203.0.113.7'
 * addressKey('2001:db8:0:1a2b::9'); // '2001:db8:0:1a00::/56'
 */
export function addressKey(address: string, options?: AddressKeyOptions): string;
export function addressKey(address: string | null | undefined, options?: AddressKeyOptions): string | undefined;
export function addressKey(address: string | null | undefined, options?: AddressKeyOptions): string | undefined {
  if (options !== undefined) checkOptions('addressKey', options, rules);
  if (address === undefined || address === null) return undefined;
  check('addressKey', 'the address', address, addressRule);
  const text = address.trim();
  const ipv4 = IPV4.exec(text)?.[1];
  if (ipv4) return ipv4;

  const bare = (/^\[(.*)\](?::\d+)?$/.exec(text)?.[1] ?? text).split('%')[0] as string;
  // Some proxies append the port without brackets.
  const ipv6 = canonical(bare) ?? canonical(bare.replace(/:\d+$/, ''));
  if (!ipv6 || ipv6 === '::1') return ipv6 ?? address;
  const groups = groupsOf(ipv6);
  if (IPV4_CARRIERS.includes(written(groups.slice(0, 6))))
    return groups
      .slice(6)
      .flatMap((group) => [group >> 8, group & 0xff])
      .join('.');

  const bits = options?.ipv6Subnet ?? 56;
  const subnet = groups.map((group, index) => group & ~(0xffff >> Math.min(16, Math.max(0, bits - 16 * index))));
  return `${canonical(written(subnet))}/${bits}`;
}

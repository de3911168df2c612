// A name may be any string, but an address has limited room and cannot carry half a character.

const MAX_KEY = 100;

/** Whether it has half of a character that takes two code units, as a name that was cut may. */
export const isBroken = (name: string): boolean => /\p{Surrogate}/u.test(name);

/** A few characters that depend on all of the name: its 32-bit FNV-1a hash. */
export function fingerprint(name: string): string {
  let hash = 0x811c9dc5;
  for (let index = 0; index < name.length; index++) hash = Math.imul(hash ^ name.charCodeAt(index), 0x01000193);
  return (hash >>> 0).toString(36);
}

/** What stands for a name in the page's requests: for most, the name itself. */
export const keyOf = (name: string): string =>
  name.length > MAX_KEY || isBroken(name) ? `#${name.length}#${fingerprint(name)}` : name;

/** The name in the table that a key stands for, or else the key. */
export const nameOf = (key: string, table: object = {}): string =>
  Object.hasOwn(table, key) ? key : (Object.keys(table).find((name) => keyOf(name) === key) ?? key);

/** JSON would turn `Infinity`, which means "no limit", into `null`. The settings reader takes the word back. */
export function toJson(value: unknown): string {
  return JSON.stringify(value, (_, each: unknown) => {
    if (each === Infinity) return 'Infinity';
    if (typeof each === 'bigint') return String(each);
    return typeof each === 'function' ? '(function)' : each;
  });
}

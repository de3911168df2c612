interface Link<K, V> {
  readonly key: K;
  value: V;
  older: Link<K, V> | undefined;
  newer: Link<K, V> | undefined;
}

/**
 * Keeps the `max` entries that were used last. An owner that must not lose a busy entry leaves `max` open, and chooses
 * among the oldest `entries`. The order is in links of its own: a `Map` skips all that was deleted to find its first key, and a
 * `List` would allocate at each use.
 */
export class RecentMap<K, V> {
  readonly #links = new Map<K, Link<K, V>>();
  readonly #evicted: ((value: V, key: K) => void) | undefined;
  #max: number;
  #oldest: Link<K, V> | undefined;
  #newest: Link<K, V> | undefined;

  /** `evicted` hears of each entry that has gone for want of room, and of no other. */
  constructor(max = Infinity, evicted?: (value: V, key: K) => void) {
    this.#max = max;
    this.#evicted = evicted;
  }

  get size(): number {
    return this.#links.size;
  }

  get oldest(): { readonly key: K; readonly value: V } | undefined {
    return this.#oldest;
  }

  has(key: K): boolean {
    return this.#links.has(key);
  }

  /** Unlike `get` and `set`, this is no use of the entry. */
  peek(key: K): V | undefined {
    return this.#links.get(key)?.value;
  }

  get(key: K): V | undefined {
    const link = this.#links.get(key);
    if (link && link !== this.#newest) this.#append(this.#unlink(link));
    return link?.value;
  }

  set(key: K, value: V): void {
    const known = this.#links.get(key);
    const link = known ? this.#unlink(known) : { key, value, older: undefined, newer: undefined };
    link.value = value;
    if (!known) this.#links.set(key, link);
    this.#append(link);
    this.resize(this.#max);
  }

  /** Makes the entry the next to go, unless it is used first. */
  demote(key: K): void {
    const link = this.#links.get(key);
    if (!link || link === this.#oldest) return;
    this.#unlink(link).newer = this.#oldest;
    (this.#oldest as Link<K, V>).older = link;
    this.#oldest = link;
  }

  delete(key: K): void {
    const link = this.#links.get(key);
    if (link) this.#links.delete(this.#unlink(link).key);
  }

  clear(): void {
    this.#links.clear();
    this.#oldest = this.#newest = undefined;
  }

  resize(max: number): void {
    this.#max = max;
    while (this.#links.size > this.#max) {
      const { key, value } = this.#unlink(this.#oldest as Link<K, V>);
      this.#links.delete(key);
      this.#evicted?.(value, key);
    }
  }

  /** A copy of the `count` oldest entries, oldest first. */
  entries(count = Infinity): [K, V][] {
    const entries: [K, V][] = [];
    for (let link = this.#oldest; link && entries.length < count; link = link.newer)
      entries.push([link.key, link.value]);
    return entries;
  }

  #unlink(link: Link<K, V>): Link<K, V> {
    const { older, newer } = link;
    if (older) older.newer = newer;
    else this.#oldest = newer;
    if (newer) newer.older = older;
    else this.#newest = older;
    link.older = link.newer = undefined;
    return link;
  }

  #append(link: Link<K, V>): void {
    link.older = this.#newest;
    if (this.#newest) this.#newest.newer = link;
    else this.#oldest = link;
    this.#newest = link;
  }
}

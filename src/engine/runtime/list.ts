/** A place in a {@link List}. Its holder can give it up in constant time, wherever it is. */
export class Place<T> {
  declare readonly value: T;
  /** For lists kept in order of time. */
  declare readonly dueAt: number;
  declare list: List<T> | undefined;
  declare previous: Place<T> | undefined;
  declare next: Place<T> | undefined;

  constructor(value: T, dueAt: number, list: List<T>) {
    this.value = value;
    this.dueAt = dueAt;
    this.list = list;
    this.previous = list.last;
    this.next = undefined;
  }

  /** Leaves the list. Does nothing the second time. */
  cancel(): void {
    const { list, previous, next } = this;
    if (!list) return;
    if (previous) previous.next = next;
    else list.first = next;
    if (next) next.previous = previous;
    else list.last = previous;
    this.list = this.previous = this.next = undefined;
    if (--list.size === 0) list.onEmpty?.();
  }
}

/** The doubly linked list behind every queue, so that no cost grows with the number of waiting calls. */
export class List<T> {
  first: Place<T> | undefined;
  last: Place<T> | undefined;
  size = 0;
  onEmpty: (() => void) | undefined;

  constructor(onEmpty?: () => void) {
    this.onEmpty = onEmpty;
  }

  add(value: T, dueAt = 0): Place<T> {
    const place = new Place(value, dueAt, this);
    if (this.last) this.last.next = place;
    else this.first = place;
    this.last = place;
    this.size++;
    return place;
  }
}

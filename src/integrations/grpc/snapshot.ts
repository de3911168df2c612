// gRPC serializes a message as it is given, so its caller is free to change it afterwards. One that may be sent later
// must be copied. Its bytes would not do, since the next interceptor and the channel take only messages.

function copyOf(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(copyOf);
  // A Buffer's own `slice` shares its memory.
  if (value instanceof Uint8Array) return Uint8Array.prototype.slice.call(value);
  if (value instanceof Date) return new Date(value);
  if (value instanceof Map) return new Map(Array.from(value, ([key, each]) => [key, copyOf(each)]));
  // The classes of google-protobuf and protobuf-es.
  if ('clone' in value && typeof value.clone === 'function') return value.clone();
  const prototype = Object.getPrototypeOf(value);
  const copy = prototype === Object.prototype ? { ...value } : Object.assign(Object.create(prototype), value);
  for (const key in copy) if (typeof copy[key] === 'object' && Object.hasOwn(copy, key)) copy[key] = copyOf(copy[key]);
  return copy;
}

/** Gives a function that gives the message as it is now, or the message itself if no copy of it can be sent. */
export function snapshot(message: unknown, serialize: (message: unknown) => unknown): () => unknown {
  try {
    const copy = copyOf(message);
    return () => {
      try {
        // A class with private fields cannot be copied from outside.
        serialize(copy);
        return copy;
      } catch {
        return message;
      }
    };
  } catch {
    return () => message;
  }
}

// Every `Request` has a signal, even one that nothing can abort. Node's holds on to a controller if it was given one.

let marks: symbol[] | undefined;

function findMarks(url: string): symbol[] {
  const plain = new Request(url);
  const given = new Request(url, { signal: new AbortController().signal });
  return Object.getOwnPropertySymbols(given).filter((symbol) => !(symbol in plain));
}

/** Whether the request was made with a signal. Where the runtime does not show it, it may have been. */
export function hasOwnSignal(request: Request): boolean {
  marks ??= findMarks('http://localhost/');
  return marks.every((symbol) => symbol in request);
}

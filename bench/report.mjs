/** Prints rows under their headings, with the first column to the left and the others to the right. */
export function table(headings, rows) {
  const all = [headings, ...rows].map((row) => row.map((cell) => String(cell ?? '-')));
  const width = (column) => Math.max(...all.map((row) => row[column]?.length ?? 0));
  for (const row of all) {
    console.log(
      row
        .map((cell, column) => (column === 0 ? cell.padEnd(width(0)) : cell.padStart(width(column))))
        .join('  ')
        .trimEnd(),
    );
  }
}

const figure = (value) =>
  value.toLocaleString('en', {
    maximumSignificantDigits: value < 1_000 ? 3 : 7,
    maximumFractionDigits: 0,
    roundingPriority: value < 1_000 ? 'morePrecision' : 'lessPrecision',
  });

/**
 * Prints measurements beside their targets, and makes the process fail on a miss.
 * A row is `{ name, value, unit?, atLeast?, atMost?, note? }`.
 */
export function report(title, rows) {
  const met = ({ value, atLeast = -Infinity, atMost = Infinity }) => value >= atLeast && value <= atMost;
  console.log(`\n${title}`);
  table(
    ['', 'measured', 'target', '', ''],
    rows.map((row) => {
      const { name, value, unit = '', atLeast, atMost, note = '' } = row;
      const target = [
        atLeast !== undefined && `>= ${figure(atLeast)}${unit}`,
        atMost !== undefined && `<= ${figure(atMost)}${unit}`,
      ]
        .filter(Boolean)
        .join(', ');
      return [name, figure(value) + unit, target, met(row) ? target && 'ok' : 'MISS', note];
    }),
  );
  if (!rows.every(met)) process.exitCode = 1;
}

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

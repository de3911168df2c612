// Draws the fixed cases as SVG: the goodput of each with no protection and with seawall.
const [WIDTH, COLUMN, LABELS, BAR, ROW, TOP] = [960, 315, 158, 105, 30, 84];

const STYLE = `
text { font: 13px system-ui, sans-serif; fill: #1f2328 } .title { font-size: 15px; font-weight: 600 } .heading { font-weight: 600 }
.value { font-size: 11px; fill: #59636e } .page { fill: #fff } .none { fill: #b6bcc4 } .seawall { fill: #0969da }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .value { fill: #9198a1 } .page { fill: #0d1117 } .none { fill: #59636e } .seawall { fill: #4493f8 }
}`;

const text = (x, y, words, style) => `<text x="${x}" y="${y}"${style ? ` class="${style}"` : ''}>${words}</text>`;
const rect = (x, y, width, height, style) =>
  `<rect x="${x}" y="${y}" width="${width}" height="${height}" class="${style}"/>`;

/** Chance can lift a share over the whole, which is drawn as the whole. */
function bar(x, y, goodput, style) {
  const share = Math.min(1, goodput);
  const width = Math.round(BAR * share);
  return rect(x, y, width, 10, style) + text(x + width + 5, y + 9, `${Math.round(100 * share)}%`, 'value');
}

function column(x, heading, rows) {
  const line = ({ name, none, seawall }, index) => {
    const y = TOP + 12 + index * ROW;
    const label = text(x, y + 15, name[0].toUpperCase() + name.slice(1));
    return label + bar(x + LABELS, y, none, 'none') + bar(x + LABELS, y + 11, seawall, 'seawall');
  };
  return [text(x, TOP, heading, 'heading'), ...rows.map(line)];
}

/** Both lists have a row for each case, in the same order. */
export function chart(unprotected, protectedRows) {
  const rows = protectedRows.map(({ name, given, goodput }, index) => ({
    name,
    kind: given.healthy
      ? 'healthy'
      : given.phases.some(({ slots, quota }) => slots || quota)
        ? 'overloaded'
        : 'failing',
    none: unprotected[index].goodput,
    seawall: goodput,
  }));
  const columns = ['healthy', 'overloaded', 'failing'].map((kind, index) =>
    column(
      16 + index * COLUMN,
      `The dependency is ${kind}`,
      rows.filter((row) => row.kind === kind),
    ),
  );
  const height = TOP - 14 + ROW * Math.max(...columns.map(({ length }) => length));
  const title = 'Calls answered in time, as a share of what the dependency could have served';
  return `${[
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" role="img">`,
    `<title>${title}</title><style>${STYLE}</style>`,
    rect(0, 0, WIDTH, height, 'page'),
    text(16, 26, title, 'title'),
    rect(16, 41, 18, 10, 'none') + text(40, 50, 'No protection'),
    rect(150, 41, 18, 10, 'seawall') + text(174, 50, 'seawall with no settings'),
    ...columns.flat(),
    '</svg>',
  ].join('\n')}\n`;
}

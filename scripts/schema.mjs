// Makes the JSON Schema of a configuration file from the rules of the built package and the options' doc comments.
import { interfaces, withoutLinks } from './comments.mjs';
import { built, commentsOf, rulesOf } from './options.mjs';

export function makeSchema() {
  const parts = built('settings/parts');
  const { OWN } = built('settings/watched/sections');
  const rowOf = (name) => parts.rowOf(name) ?? (Object.hasOwn(OWN, name) ? { description: OWN[name] } : undefined);
  const { isData } = built('settings/read');
  const { ISO_DATE, MILLISECONDS, UNITS } = built('settings/scalars');
  const commentsIn = (type) => interfaces.find(({ name }) => name === type).comments;
  const inCommands = commentsIn('PartSettings');

  function numberSchema({ range: { min, above, max, whole }, unit, test }) {
    const pattern = `^([0-9_.]+ ?(${Object.keys(UNITS[unit] ?? {}).join('|')})?${test(Infinity) ? '|Infinity' : ''})$`;
    const number = { type: whole ? 'integer' : 'number', minimum: min, exclusiveMinimum: above, maximum: max };
    return { anyOf: [number, { type: 'string', pattern }] };
  }

  /** A policy's are those of its own options. Any other section's are the most that all name its fields. */
  function commentsFor(fields, row) {
    if (row)
      return { ...commentsOf(interfaces.find((each) => rulesOf(each) === row.description.fields)), ...inCommands };
    if ('bulkhead' in fields) return { ...commentsIn('CommandSettings'), ...commentsIn('WatchedSettings') };
    const fitting = interfaces
      .map(({ comments }) => comments)
      .filter((comments) => Object.keys(comments).every((name) => name in fields || name === 'clock'));
    return fitting.sort((a, b) => Object.keys(b).length - Object.keys(a).length)[0];
  }

  function sectionSchema(fields, row) {
    const comments = commentsFor(fields, row);
    const given = Object.entries(fields).filter(([, field]) => isData(field));
    const required = given.flatMap(([name, field]) => (field.required ? name : []));
    const property = (name, field) => {
      const value = row?.defaults?.[name] ?? field.default;
      const isPlain = Number.isFinite(value) || typeof value === 'boolean' || typeof value === 'string';
      const { meaning, byDefault } = comments[name] ?? {};
      const description =
        meaning && withoutLinks(byDefault && !isPlain ? `${meaning} Default: ${byDefault}.` : meaning);
      return {
        description: description || undefined,
        ...(isPlain && { default: value }),
        ...schemaOf(field, rowOf(name)),
      };
    };
    return {
      type: required.length > 0 ? 'object' : ['object', 'null'],
      properties: Object.fromEntries(given.map(([name, field]) => [name, property(name, field)])),
      ...(required.length > 0 && { required }),
      additionalProperties: false,
    };
  }

  function schemaOf(rule, row) {
    const { type, forms, item, fields, words, shownAs } = rule;
    if (shownAs) return schemaOf(shownAs);
    if (forms) return { anyOf: forms.map((form) => schemaOf(form, row)) };
    if (fields) return sectionSchema(fields, row);
    if (type === 'list') return { type: 'array', items: schemaOf(item) };
    if (type === 'named') return { type: ['object', 'null'], additionalProperties: schemaOf(item) };
    if (type === 'number') return numberSchema(rule);
    if (type === 'date')
      return { anyOf: [{ type: 'string', pattern: `${ISO_DATE.source}|${MILLISECONDS.source}` }, { type: 'number' }] };
    if (type === 'text') return { type: 'string', minLength: 1, ...rule.schema };
    return words ? { enum: words } : type === 'flag' ? { type: 'boolean' } : {};
  }

  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'seawall configuration',
    ...schemaOf(built('settings/schema').configurationRule()),
  };
}

import type { Span } from '@opentelemetry/api';
import { type ErrorRecord, headOf } from '../../commands/error-text/error-record.js';

/** The conventions have no attribute for causes, so they follow the stack, as in the languages that print them. */
function stackOf(error: ErrorRecord): string {
  const { stack = headOf(error), cause, errors = [] } = error;
  const inner = (label: string, each: ErrorRecord): string => `${label}: ${stackOf(each)}`;
  return [stack, ...(cause ? [inner('Caused by', cause)] : []), ...errors.map((each) => inner('One of', each))].join(
    '\n',
  );
}

/** Adds the event `exception`. Without `details` it has only the type. */
export function recordException(span: Span, error: ErrorRecord, details: boolean): void {
  const { name, message, code, status, stack, cause, errors } = error;
  // Given a code, the SDK would take that for the type.
  span.recordException({
    name,
    ...(details && { message, ...((stack || cause || errors) && { stack: stackOf(error) }) }),
  });
  span.setAttributes({ 'seawall.error.code': code?.toString(), 'http.response.status_code': status });
}

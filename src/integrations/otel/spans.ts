import {
  type Attributes,
  type Context,
  context,
  type Span,
  SpanStatusCode,
  type Tracer,
  trace,
} from '@opentelemetry/api';
import { recordOf } from '../../commands/error-text/error-record.js';
import { redactPath } from '../../commands/error-text/redact.js';
import type { CallRecord } from '../../commands/request.js';
import type { Call } from '../../engine/call.js';
import type { Frame } from '../../engine/frame.js';
import { Observer } from '../../engine/observer.js';
import { type Failure, isCallersFault, type Result } from '../../engine/result.js';
import { systemClock } from '../../engine/runtime/clock.js';
import { recordException } from './exceptions.js';

export interface Tracing {
  readonly tracer: Tracer;
  /** Whether spans may hold messages, stacks and paths. */
  readonly details: boolean;
  /** The error that each call's latest attempt has recorded, which its own span does not record again. */
  readonly recorded: WeakMap<Call, unknown>;
  /** How each call that is on its way out has ended, by command: a listener may call another before its span ends. */
  readonly ending: Map<string, Pick<CallRecord, 'outcome' | 'fallback'>>;
}

interface Notes {
  /** Unset once it has ended. */
  span: Span | undefined;
  /** The context of the call's span. An attempt runs in whatever context its timer or the last attempt left. */
  readonly ofCall: Context;
}

interface Subject {
  readonly name: string;
  readonly group: string;
}

/** The conventions allow no others, so that there are few values. */
const METHODS = ['CONNECT', 'DELETE', 'GET', 'HEAD', 'OPTIONS', 'PATCH', 'POST', 'PUT', 'QUERY', 'TRACE'];

function requestOf({ errand }: Call, details: boolean): Attributes | undefined {
  const { method, path } = errand?.label ?? {};
  if (method === undefined) return undefined;
  return {
    ...(METHODS.includes(method)
      ? { 'http.request.method': method }
      : { 'http.request.method': '_OTHER', 'http.request.method_original': method }),
    ...(details && path !== undefined && { 'url.path': redactPath(path) }),
  };
}

/** A `'caller'` fault is no error of the dependency, but worth seeing, unless `ignore` says that it is expected. */
const isUnexpectedCallersFault = (result: Result): boolean => !result.ok && isCallersFault(result) && !result.final;

abstract class SpanLayer extends Observer<Notes> {
  protected readonly tracing: Tracing;
  protected readonly attributes: Attributes;

  constructor(tracing: Tracing, { name, group }: Subject) {
    super(name, systemClock);
    this.tracing = tracing;
    this.attributes = { 'seawall.command': name, 'seawall.group': group };
  }

  protected end(
    frame: Frame<Notes>,
    result: Result,
    attributes?: Attributes,
    failed = (!result.ok || !!result.fault) && !isCallersFault(result),
  ): void {
    const span = frame.state?.span;
    if (frame.state) frame.state.span = undefined;
    if (span?.isRecording()) {
      const { details } = this.tracing;
      const request = requestOf(frame.call, details);
      if (attributes) span.setAttributes(attributes);
      if (request) span.setAttributes(request);
      const thrown = !result.ok && (failed || isUnexpectedCallersFault(result));
      const error = thrown ? recordOf(result.error, details) : undefined;
      if (thrown && error && this.isNews(frame.call, result.error)) recordException(span, error, details);
      if (failed) {
        span.setStatus({ code: SpanStatusCode.ERROR, ...(details && error?.message && { message: error.message }) });
        span.setAttribute('error.type', error?.name ?? 'failWhen');
      }
    }
    span?.end();
  }

  /** Whether this span is the one to record the error. */
  protected abstract isNews(call: Call, error: unknown): boolean;
}

export class CallSpan extends SpanLayer {
  readonly outlastsDeadline = true;

  enter(frame: Frame<Notes>): void {
    const span = this.tracing.tracer.startSpan(this.name, { attributes: this.attributes });
    const inside = trace.setSpan(context.active(), span);
    frame.state = { span, ofCall: inside };
    context.with(inside, () => frame.inward());
  }

  override exit(frame: Frame<Notes>, result: Result): void {
    const { outcome, fallback } = this.tracing.ending.get(this.name) ?? {};
    this.tracing.ending.delete(this.name);
    this.end(frame, result, {
      'seawall.outcome': outcome,
      'seawall.fallback': fallback,
      'seawall.attempts': frame.call.attempts,
    });
    frame.outward(result);
  }

  cancel(frame: Frame<Notes>, reason: Failure): void {
    this.end(frame, reason, { 'seawall.outcome': 'cancelled', 'seawall.attempts': frame.call.attempts }, false);
  }

  protected isNews(call: Call, error: unknown): boolean {
    const { recorded } = this.tracing;
    return !recorded.has(call) || recorded.get(call) !== error;
  }
}

export class AttemptSpan extends SpanLayer {
  readonly #spanName = `${this.name} attempt`;

  enter(frame: Frame<Notes>): void {
    const parent = this.#parent(frame);
    // A spread that gains a property is six times as slow.
    const attributes = Object.assign({}, this.attributes);
    attributes['seawall.attempt'] = frame.call.attempts + 1;
    const span = this.tracing.tracer.startSpan(this.#spanName, { attributes }, parent);
    frame.state = { span, ofCall: parent };
    context.with(trace.setSpan(parent, span), () => frame.inward());
  }

  override exit(frame: Frame<Notes>, result: Result): void {
    this.end(frame, result);
    // What follows, such as a fallback, belongs to the call and not to this attempt.
    context.with(frame.state?.ofCall ?? context.active(), () => frame.outward(result));
  }

  /** Abandoned work may never end, and its span would never be exported. */
  cancel(frame: Frame<Notes>, reason: Failure): void {
    this.end(frame, reason, { 'seawall.cancelled': true }, reason.code === 'SEAWALL_TIMEOUT');
  }

  protected isNews(call: Call, error: unknown): boolean {
    this.tracing.recorded.set(call, error);
    return true;
  }

  #parent(frame: Frame<Notes>): Context {
    let outer = frame.around;
    while (outer && !(outer.layer instanceof CallSpan)) outer = outer.around;
    return (outer?.state as Notes | undefined)?.ofCall ?? context.active();
  }
}

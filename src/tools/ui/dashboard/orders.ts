// Sends what the operator decided, one order at a time, and says what came of it.

import { useEffect, useRef, useState } from 'preact/hooks';
import type { Action } from '../../../settings/overrides.js';
import { covers, sameTarget } from '../../../settings/targets.js';
import type { Answer, Outcome } from '../../dashboard/answer.js';
import type { Overview } from '../../dashboard/protocol.js';
import { plural } from '../format.js';
import { Refusal, request } from './api.js';
import type { Question } from './confirm.js';
import type { Message } from './toast.js';

export interface Order {
  readonly action: Action;
  /** As in "Force getUser open". */
  readonly text: string;
  /** What the operator saw when they began. Default: what is on show. */
  readonly revision?: number | undefined;
  readonly forMs?: number | undefined;
  /** It reaches further than the page that it was given on, so it is asked first. */
  readonly wide?: boolean;
  /** Called if it was stored, or had been already. */
  stored?(): void;
  /** Called with the revision that the operator has been told of. */
  conflicted?(revision: number): void;
}

export interface Orders {
  /** An order is on its way, or the page does not show its result yet. No other is taken meanwhile. */
  readonly busy: boolean;
  readonly question: Question | undefined;
  readonly message: Message | undefined;
  /** Asks first if it is for a group or for every command. */
  give(order: Order): void;
  tell(message: Message | undefined): void;
  dismiss(): void;
}

interface View {
  readonly overview?: Overview | undefined;
  renew(): Promise<void>;
}

const OUTCOMES: Readonly<Record<Outcome, Pick<Message, 'label' | 'tone'>>> = {
  done: { label: 'Done', tone: 'good' },
  partial: { label: 'Partly done', tone: 'warn' },
  idle: { label: 'No effect', tone: 'warn' },
  unconfirmed: { label: 'Stored', tone: 'warn' },
  unchanged: { label: 'No change', tone: 'warn' },
};
const DONE_MS = 10_000;
/** Time enough to read any other. What it says of processes and connections is out of date by then. */
const OTHERS_MS = 30_000;

function failureOf(error: unknown, text: string): Message {
  const { status = 0, message = '', failure = {} } = error instanceof Refusal ? error : {};
  const notes = [`${message}.`];
  if (failure.already) return { ...OUTCOMES.unchanged, text, notes };
  if (status === 409) return { label: 'Conflict', tone: 'bad', text, notes };
  // A timeout or a server's error, perhaps a proxy's, may come after the change was made.
  if ((status >= 400 && status < 500) || failure.changed === false)
    return { label: 'Refused', tone: 'bad', text, notes };
  const advice = 'Look at the overrides before you repeat it.';
  return { label: 'Result unknown', tone: 'warn', text, notes: [status ? `${message}.` : 'No answer came.', advice] };
}

/** What the target's overrides are. A message about them is over when this changes. */
const stateOf = ({ target }: Action, overview: Overview | undefined): string =>
  JSON.stringify(overview?.overrides.filter((override) => sameTarget(override.target, target)));

export function useOrders(live: View, token: string | undefined, name: string): Orders {
  const [question, setQuestion] = useState<Question | undefined>(undefined);
  const [busy, setBusy] = useState(false);
  const [said, setSaid] = useState<{ readonly message: Message; readonly about?: Action } | undefined>(undefined);
  // Two events may come before the page is drawn again.
  const sending = useRef(false);
  const { overview } = live;

  const state = said?.about && stateOf(said.about, overview);
  const first = useRef<{ readonly said: unknown; readonly state: unknown } | undefined>(undefined);
  if (first.current?.said !== said) first.current = { said, state };
  const outlived = first.current?.state !== state;
  useEffect(() => {
    if (!said || busy) return;
    const timer = setTimeout(
      () => setSaid(undefined),
      outlived ? 0 : said.message.tone === 'good' ? DONE_MS : OTHERS_MS,
    );
    return () => clearTimeout(timer);
  }, [said, busy, outlived]);

  const away = !!overview?.problem;
  // A change that was refused because Redis was away can be made again now.
  useEffect(() => setSaid((old) => (!away && old?.message.label === 'Refused' ? undefined : old)), [away]);

  async function post({ action, text, revision, forMs, stored, conflicted }: Order): Promise<Message> {
    try {
      const body = { ...action, revision, forMs, by: name || undefined };
      const { outcome, notes }: Answer = await (await request('actions', { token, body })).json();
      stored?.();
      return { ...OUTCOMES[outcome], text, notes };
    } catch (error) {
      const { already, revision: met } = error instanceof Refusal ? error.failure : {};
      if (already) stored?.();
      else if (met !== undefined) conflicted?.(met);
      return failureOf(error, text);
    }
  }

  async function send(order: Order): Promise<void> {
    if (sending.current) return;
    sending.current = true;
    setBusy(true);
    setSaid({ message: { label: 'Sending', tone: 'muted', text: order.text } });
    const message = await post(order);
    // The next order must be based on a view that has this one in it.
    await live.renew();
    sending.current = false;
    setBusy(false);
    setSaid({ message, about: order.action });
  }

  function give(given: Order): void {
    if (sending.current || !overview) return;
    const order = { ...given, revision: given.revision ?? overview.revision };
    const { action, target } = order.action;
    const narrow = action === 'undo' || target.command !== undefined || target.pool !== undefined;
    if (narrow && !order.wide) return void send(order);
    const reached = plural(overview.commands.filter((row) => covers(target, row)).length, 'command');
    const detail = `This concerns ${reached}${overview.fleet ? ', in every process' : ''}.`;
    setQuestion({ text: order.text, detail, confirm: () => void send(order) });
  }

  return {
    busy,
    question,
    message: said?.message,
    give,
    tell: (message) => sending.current || setSaid(message && { message }),
    dismiss: () => setQuestion(undefined),
  };
}

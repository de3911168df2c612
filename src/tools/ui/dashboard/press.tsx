import type { ComponentChildren, JSX } from 'preact';

export interface PressProps {
  /** Without it, the button submits its form. */
  onPress?(): void;
  /** It takes no press for now. Unlike `disabled`, this leaves the focus where it is. */
  readonly waiting?: boolean | undefined;
  /** It has only just come under the pointer, so a click was meant for something else. Keys still work. */
  readonly settling?: boolean | undefined;
  readonly class?: string;
  readonly 'aria-label'?: string | undefined;
  readonly 'aria-pressed'?: boolean | undefined;
  readonly children: ComponentChildren;
}

/** A key that is kept down presses once. */
export const ignoreRepeat = (event: KeyboardEvent): unknown =>
  event.repeat && event.key === 'Enter' && event.preventDefault();

/**
 * A button that acts once for each decision. The browser counts the clicks of a double click by their place on the
 * screen, so the second is dropped even if it lands on another button than the first.
 */
export function Press({ onPress, waiting, settling, ...rest }: PressProps): JSX.Element {
  return (
    <button
      {...rest}
      type={onPress ? 'button' : 'submit'}
      aria-disabled={waiting || settling || undefined}
      onKeyDown={ignoreRepeat}
      onClick={(event) => {
        if (waiting || event.detail > (settling ? 0 : 1)) event.preventDefault();
        else onPress?.();
      }}
    />
  );
}

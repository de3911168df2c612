import { useLayoutEffect } from 'preact/hooks';

/** When new numbers change the height of something above the control under the pointer, scrolls to keep it there. */
export function useSteady(overview: unknown): void {
  const control = document.querySelector('main :is(button, input, select):hover');
  const before = control?.getBoundingClientRect().top;
  useLayoutEffect(() => {
    if (control?.isConnected) scrollBy(0, control.getBoundingClientRect().top - Number(before));
  }, [overview]);
}

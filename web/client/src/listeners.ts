/** Calls each listener. One that throws is reported as uncaught, and disturbs neither the others nor us. */
export function tellEach<Listener>(listeners: Set<Listener>, tell: (listener: Listener) => void): void {
  for (const listener of [...listeners]) {
    try {
      // An earlier one may have removed it.
      if (listeners.has(listener)) tell(listener);
    } catch (error) {
      queueMicrotask(() => {
        throw error;
      });
    }
  }
}

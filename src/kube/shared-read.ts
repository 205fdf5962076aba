/**
 * Lets concurrent callers share reads without ever getting a stale one: each caller is answered by a
 * read that began after it asked.
 */
export function sharedRead<T>(read: (key: string) => Promise<T>): (key?: string) => Promise<T> {
  const flights = new Map<string, { running: Promise<T>; next?: Promise<T> }>();
  const start = (key: string): Promise<T> => {
    const flight: { running: Promise<T>; next?: Promise<T> } = { running: read(key) };
    flights.set(key, flight);
    const land = (): void => void (flight.next ?? flights.delete(key));
    flight.running.then(land, land);
    return flight.running;
  };
  return (key = '') => {
    const flight = flights.get(key);
    if (!flight) return start(key);
    const again = (): Promise<T> => start(key);
    return (flight.next ??= flight.running.then(again, again));
  };
}

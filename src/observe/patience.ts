const step = 250;

/**
 * Like `setTimeout`, for a wait on the network, and returns the function that cancels it. It counts short steps, so that
 * time in which this process was too busy to read an answer hardly counts.
 */
export function afterWaiting(ms: number, callback: () => void): () => void {
  let left = ms;
  const timer = setInterval(() => {
    left -= step;
    if (left > 0) return;
    clearInterval(timer);
    callback();
  }, step);
  return () => clearInterval(timer);
}

/**
 * Compares three equal windows of `samples`, after the first third of the run. Each is represented by its lower
 * quartile, since garbage and undeleted files only add. A single step is not a trend, because heaps grow in steps.
 */
export function computeTrend(samples: number[], allowance: number) {
  const settled = samples.slice(Math.floor(samples.length / 3));
  const [early, middle, late] = [0, 1, 2].map((part) => {
    const window = settled.slice((settled.length * part) / 3, (settled.length * (part + 1)) / 3);
    return window.toSorted((a, b) => a - b)[Math.floor(window.length / 4)];
  });
  const rises = late - early > allowance && Math.min(middle - early, late - middle) > allowance / 4;
  return { early, middle, late, peak: Math.max(...samples), rises };
}

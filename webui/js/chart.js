// The last hour as SVG paths, in a box of 600 by 100 with one column for each minute.
const RESULTS = ["found", "empty", "skipped", "failed"];

const count = (minute, results) => results.reduce((sum, result) => sum + minute[result], 0);

function bars(minutes, top, value, base = () => 0) {
  const bar = (minute, column) => {
    const height = Math.max(3, (100 * value(minute)) / top);
    return `M${column * 10 + 1},${100 - (100 * base(minute)) / top}h8v${-height}h-8z`;
  };
  return minutes.map((minute, column) => (value(minute) ? bar(minute, column) : "")).join("");
}

export function chart(minutes) {
  const slowest = Math.max(0, ...minutes.map((minute) => minute.max_ms));
  const busiest = Math.max(0, ...minutes.map((minute) => count(minute, RESULTS)));
  return {
    slowest,
    busiest,
    total: minutes.reduce((sum, minute) => sum + count(minute, RESULTS), 0),
    longest: bars(minutes, slowest, (minute) => minute.max_ms),
    average: bars(minutes, slowest, (minute) => minute.avg_ms),
    outcomes: RESULTS.map((name, rank) => ({
      name,
      total: minutes.reduce((sum, minute) => sum + minute[name], 0),
      path: bars(minutes, busiest, (minute) => minute[name], (minute) => count(minute, RESULTS.slice(0, rank))),
    })),
  };
}

// The parts of time as stacked bars: rows for a few ranks or nodes; columns for many, and over time.

const PIECE_COLOURS = ["compute", "kernel", "files", "threads", "gpu", "blocked", "no-cpu", "transfer", "waiting"];
const COMPUTE_PIECES = 7;

charts.times = (sets, chart) => {
  const chooser = choice(chart, "set", sets.map((set) => set.title));
  const { name, pieces, bars } = sets[chart.set];
  const sum = (times) => times.reduce((a, b) => a + b, 0);
  const longest = Math.max(1e-9, ...bars.map((bar) => Math.max(sum(bar.times ?? []), bar.busiest?.[1] ?? 0)));
  const inRows = bars.length <= 16 && name !== "time";
  const isOptional = (piece) => piece > 0 && piece < COMPUTE_PIECES;
  const isShown = (piece) => pieces[piece] && (!isOptional(piece) || bars.some((bar) => bar.times?.[piece] > 0));
  const shown = [...pieces.keys()].filter(isShown);
  const left = inRows ? Math.min(200, 16 + 7.5 * Math.max(...bars.map((bar) => bar.label.length))) : 64;
  const [width, height] = [Math.max(chart.width - left - 24, 50), inRows ? bars.length * 26 : 220];
  const plot = svg("svg", { width: chart.width, height: height + 30, role: "img", "aria-label": `Time by ${name}` });

  // The rectangle of the bar at `index` between two times.
  const box = (index, from, to, gap) => {
    const slot = (inRows ? height : width) / bars.length;
    const [across, thickness] = [index * slot + gap / 2, slot - gap];
    return inRows
      ? { x: left + (from / longest) * width, y: 6 + across, width: ((to - from) / longest) * width, height: thickness }
      : { x: left + across, y: 6 + (1 - to / longest) * height, width: thickness, height: ((to - from) / longest) * height };
  };
  for (const time of ticks(0, longest, inRows ? width / 130 : 5)) {
    const { x, y } = box(0, time, time, 0);
    const end = inRows ? { x2: x, y2: y + height } : { x2: x + width, y2: y };
    plot.append(svg("line", { class: "rule", x1: x, y1: y, ...end }));
    plot.append(inRows ? label(x, height + 18, "middle", seconds(time)) : label(x - 8, y, "end", seconds(time)));
  }

  const describe = (bar) => {
    if (!bar.times) return [`${name} ${bar.label}`, "not recorded"];
    const part = (piece) => `${pieces[piece]} ${seconds(bar.times[piece])} (${percent(bar.times[piece] / (sum(bar.times) || 1))})`;
    const lines = [bar.busiest ? `mean of ${name}s ${bar.label}` : `${name} ${bar.label}`, ...shown.map(part)];
    return bar.busiest ? [...lines, `most compute: ${seconds(bar.busiest[1])} on ${name} ${bar.busiest[0]}`] : lines;
  };
  const gap = inRows ? 6 : width / bars.length > 8 ? 2 : 0;
  const labelEvery = Math.ceil(bars.length / (width / (20 + 8 * bars[bars.length - 1]?.label.split(" to ")[0].length)));
  bars.forEach((bar, index) => {
    let from = 0;
    bar.times?.forEach((time, piece) => {
      if (!shown.includes(piece)) return;
      const paint = { fill: `var(--${PIECE_COLOURS[piece]})`, "shape-rendering": "crispEdges" };
      plot.append(svg("rect", { ...box(index, from, (from += time), gap), ...paint }));
    });
    if (bar.busiest) {
      const { x, y, width, height } = box(index, sum(bar.times.slice(0, COMPUTE_PIECES)), bar.busiest[1], gap);
      plot.append(svg("path", { d: `M${x},${y} h${width} h${-width / 2} v${height}`, stroke: "var(--ink)", "stroke-width": 1.5, fill: "none" }));
    }
    const whole = box(index, 0, longest, 0);
    if (inRows) plot.append(label(left - 8, whole.y + whole.height / 2, "end", bar.label));
    else if (index % labelEvery === 0) plot.append(label(whole.x + whole.width / 2, height + 20, "middle", bar.label.split(" to ")[0]));
    plot.append(explain(svg("rect", { ...whole, class: "target" }), () => describe(bar)));
  });
  const binned = bars.some((bar) => bar.busiest) ? `A whisker reaches up to the most compute among a bar's ${name}s.` : "";
  return [controls(chooser, ...shown.map((piece) => swatch(PIECE_COLOURS[piece], pieces[piece])), binned), plot];
};

charts.when = charts.times;

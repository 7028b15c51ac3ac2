// Ranks against time for a traced run. Each cell is filled from below by its shares, so none is a blend.

const PARTS = ["compute", "transfer", "waiting"];

charts.overview = ({ labels, columns, start, step, cells }, chart) => {
  const [from, to] = [chart.from ?? 0, chart.to ?? columns];
  const span = to - from;
  const zoom = (middle, wanted) => {
    const length = clamp(Math.round(wanted), Math.min(8, columns), columns);
    const first = clamp(Math.round(middle - length / 2), 0, columns - length);
    chart.update({ from: first, to: first + length });
  };
  const [left, top] = [16 + 7.5 * Math.max(4, ...labels.map((text) => text.length)), 4];
  const rowHeight = clamp(Math.floor(420 / labels.length), 3, 48);
  const [width, height] = [Math.max(50, Math.floor(chart.width - left - 24)), rowHeight * labels.length];

  // The mean shares of compute, transfer and waiting over some columns of a row.
  const shares = (row, first, end) =>
    PARTS.map((_, part) => {
      let sum = 0;
      for (let column = first; column < end; column++) sum += cells.charCodeAt(3 * (row * columns + column) + part) - 65;
      return sum / 50 / (end - first);
    });
  const across = Math.min(span, width);
  const edge = (x) => from + Math.floor((x * span) / across);
  const grid = labels.map((_, row) => Array.from({ length: across }, (_, x) => shares(row, edge(x), edge(x + 1))));
  const colours = [...PARTS, "card"].map(colour);
  const gap = rowHeight > 8 ? 2 : 0;
  const canvas = picture(across, height, { left, top, width, height }, (x, y) => {
    const [compute, transfer, waiting] = grid[Math.floor(y / rowHeight)][x];
    const level = (rowHeight - (y % rowHeight) - 0.5) / (rowHeight - gap);
    const whole = compute + transfer + waiting;
    const isTraced = level < (whole > 0.95 ? 1 : whole);
    return colours[!isTraced ? 3 : level < compute ? 0 : level < compute + transfer || waiting === 0 ? 1 : 2];
  });

  const decimals = clamp(Math.ceil(-Math.log10(step)), 0, 9);
  const moment = (time) => `${Number(time.toFixed(decimals))} s`;
  const timeOf = (column) => start + column * step;
  explain(canvas, (event) => {
    const [x, y] = pointer(event);
    const [row, cell] = [Math.floor(y * labels.length), Math.floor(x * across)];
    const parts = grid[row][cell].map((share, part) => `${PARTS[part]} ${Math.round(share * 100)}%`);
    return [`rank ${labels[row]}, ${moment(timeOf(edge(cell)))} to ${moment(timeOf(edge(cell + 1)))}`, ...parts];
  });

  const brush = html("div", { class: "brush", hidden: "" });
  let anchor = null;
  canvas.addEventListener("pointerdown", (event) => {
    anchor = pointer(event)[0];
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    brush.hidden = anchor === null;
    const x = pointer(event)[0];
    brush.style.cssText = `top: ${top}px; height: ${height}px; left: ${left + Math.min(x, anchor) * width}px; width: ${Math.abs(x - anchor) * width}px`;
  });
  canvas.addEventListener("pointerup", (event) => {
    const x = pointer(event)[0];
    if (anchor !== null && Math.abs(x - anchor) * width > 4) zoom(from + ((x + anchor) / 2) * span, Math.abs(x - anchor) * span);
    anchor = null;
  });

  const frame = svg("svg", { width: chart.width, height: top + height + 24 });
  labels.forEach((text, row) => {
    if (row % Math.ceil(20 / rowHeight) === 0) frame.append(label(left - 8, top + (row + 0.5) * rowHeight, "end", text));
  });
  for (const time of ticks(timeOf(from), timeOf(to), width / 120)) {
    frame.append(label(left + ((time - timeOf(from)) / (span * step)) * width, top + height + 14, "middle", moment(time)));
  }
  const moves = [["Zoom in", 0, 0.5], ["Zoom out", 0, 2], ["Earlier", -0.5, 1], ["Later", 0.5, 1], ["Whole run", 0, Infinity]];
  const button = ([name, shift, factor]) => html("button", { click: () => zoom(from + (0.5 + shift) * span, factor * span) }, name);
  const range = html("output", {}, `${moment(timeOf(from))} to ${moment(timeOf(to))}`);
  const bar = controls(html("span", {}, ...moves.map(button)), ...PARTS.map((part) => swatch(part)), range);
  return [bar, html("div", { class: "picture" }, canvas, brush, frame)];
};

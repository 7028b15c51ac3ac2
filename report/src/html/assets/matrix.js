// The traffic matrix as a heat map, in one hue so that only lightness carries the value.

// A canvas of one pixel for each cell, stretched over `box`; `paint` gives a cell's [red, green, blue].
function picture(columns, rows, box, paint) {
  const style = Object.entries(box).map(([side, pixels]) => `${side}: ${pixels}px`).join(";");
  const canvas = html("canvas", { width: columns, height: rows, style });
  const image = new ImageData(columns, rows);
  for (let cell = 0; cell < columns * rows; cell++) {
    image.data.set(paint(cell % columns, Math.floor(cell / columns)), 4 * cell);
    image.data[4 * cell + 3] = 255;
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

const mix = (from, to, share) => from.map((channel, index) => channel + (to[index] - channel) * share);

charts.matrix = (matrices, chart) => {
  const kinds = choice(chart, "kind", matrices.map((matrix) => matrix.name));
  const { words: [sender, receiver, noun], size, block, cells } = matrices[chart.kind];
  const metrics = choice(chart, "metric", ["bytes", noun]);
  const side = Math.ceil(size / block);
  const byPlace = new Map(cells.map((cell) => [cell[0] * side + cell[1], cell]));
  const value = (cell) => cell[3 - chart.metric];
  const [least, most] = [Math.min(...cells.map(value)), Math.max(...cells.map(value))];

  // Linear, unless the values span so much that all but the greatest would look alike.
  const isLogarithmic = most > 100 * Math.max(least, 1);
  const level = (amount) => (isLogarithmic ? Math.log1p(amount) / Math.log1p(most) : amount / (most || 1));
  const amountAt = (share) => (isLogarithmic ? Math.expm1(share * Math.log1p(most)) : share * most);
  const [empty, hue, ink] = ["card", "compute", "ink"].map(colour);
  const [pale, deep] = [mix(empty, hue, 0.2), mix(hue, ink, 0.55)];
  const shade = (share) => (share < 0.65 ? mix(pale, hue, share / 0.65) : mix(hue, deep, (share - 0.65) / 0.35));

  const [left, top] = [84, 42];
  const length = Math.max(120, Math.min(side * 80, 512, chart.width - left - 130));
  const canvas = picture(side, side, { left, top, width: length, height: length }, (to, from) => {
    const cell = byPlace.get(from * side + to);
    return cell ? shade(level(value(cell))) : empty;
  });
  const ranks = (index) => (block === 1 ? `rank ${index}` : `ranks ${index * block}-${Math.min((index + 1) * block, size) - 1}`);
  explain(canvas, (event) => {
    const [to, from] = pointer(event).map((share) => Math.floor(share * side));
    const cell = byPlace.get(from * side + to);
    return [`${ranks(from)} to ${ranks(to)}`, ...(cell ? [bytes(cell[3]), `${count(cell[2])} ${noun}`] : ["nothing"])];
  });

  const frame = svg("svg", { width: chart.width, height: top + length + 8 });
  frame.append(label(left + length / 2, 8, "middle", receiver));
  frame.append(fill(label(0, 0, "middle", sender), { transform: `translate(10 ${top + length / 2}) rotate(-90)` }, []));
  for (const rank of ticks(0, size - 1, Math.min(size - 1, length / 64)).filter(Number.isInteger)) {
    const at = ((rank + 0.5) / (side * block)) * length;
    frame.append(label(left + at, top - 12, "middle", rank), label(left - 8, top + at, "end", rank));
  }
  const key = { left: left + length + 28, top, width: 14, height: Math.min(length, 200) };
  for (const share of [0, 0.5, 1]) {
    frame.append(label(key.left + 22, top + (1 - share) * key.height, "start", [bytes, count][chart.metric](Math.round(amountAt(share)))));
  }
  const scale = picture(1, 64, key, (_, row) => shade(1 - row / 63));
  const notes = [block > 1 && `each cell sums ${count(block)} by ${count(block)} ranks`, isLogarithmic && "logarithmic scale"];
  return [controls(kinds, metrics, notes.filter(Boolean).join("; ")), html("div", { class: "picture" }, canvas, scale, frame)];
};

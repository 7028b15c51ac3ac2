// The flame graph: callers on top, each frame as wide as its time.

charts.flame = ({ total, frames }, chart) => {
  const root = { name: "all", kind: "compute", time: total, children: [] };
  const nodes = [];
  for (const [parent, name, kind, time] of frames) {
    const node = { index: nodes.length, parent: nodes[parent] ?? root, name, kind, time, children: [] };
    node.parent.children.push(node);
    nodes.push(node);
  }
  const graph = html("div", { class: "flame" });
  let deepest = 0;
  const place = (node, depth, left, share) => {
    const style = `top: ${depth * 20}px; left: ${left * 100}%; width: ${share * 100}%`;
    const click = () => chart.update({ zoom: node.index });
    const frame = html("button", { class: node.kind, style, click }, node.name);
    frame.classList.toggle("narrow", share * chart.width < 32);
    graph.append(explain(frame, () => [node.name, `${seconds(node.time)} (${percent(node.time / total)} of all)`]));
    deepest = Math.max(deepest, depth);
  };
  const focus = nodes[chart.zoom] ?? root;
  const callers = [];
  for (let node = focus.parent; node; node = node.parent) callers.unshift(node);
  callers.forEach((node, depth) => place(node, depth, 0, 1));
  const pending = [[focus, callers.length, 0]];
  while (pending.length > 0) {
    let [node, depth, left] = pending.pop();
    if ((node.time / focus.time) * chart.width < 1.5) continue;
    place(node, depth, left, node.time / focus.time);
    for (const child of node.children) {
      pending.push([child, depth + 1, left]);
      left += child.time / focus.time;
    }
  }
  graph.style.height = `${(deepest + 1) * 20}px`;

  const mark = (text) => {
    chart.sought = text;
    for (const frame of graph.children) {
      frame.classList.toggle("found", text !== "" && frame.textContent.toLowerCase().includes(text.toLowerCase()));
    }
  };
  mark(chart.sought ?? "");
  const hint = "Find a function";
  const search = html("input", { type: "search", placeholder: hint, "aria-label": hint, value: chart.sought, input: () => mark(search.value) });
  const idle = nodes.some((node) => node.kind === "idle") ? swatch("frame-idle", "spinning in OpenMP") : "";
  return [controls(search, swatch("frame", "the program"), swatch("frame-mpi", "inside MPI"), idle), graph];
};

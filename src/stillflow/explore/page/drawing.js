// Lays out the open scopes and draws them. Text from the model only ever goes into `textContent`.

const canvas = document.getElementById("canvas");
const world = document.getElementById("world");
const ruler = document.createElement("canvas").getContext("2d");
const fontFamily = getComputedStyle(document.body).fontFamily;
const FONTS = { strong: `600 12px ${fontFamily}`, faint: `11px ${fontFamily}` };
const HEADER = 30;
const PADDING = 14;
const LINE = 15;
const KINDS = [
  ["layer", /Conv|MatMul|LSTM|GRU|Einsum/],
  ["pooling", /Pool/],
  ["normalization", /Norm$|BatchNorm|LRN/],
  ["activation", /^(Relu6?|LeakyRelu|Elu|Selu|Sigmoid|Tanh|Softplus|Softmax|LogSoftmax)$/],
  ["flow", /^(Ref)?(Switch|Merge|Enter|Exit|NextIteration|LoopCond)$|^(Stateless)?(If|While)$/],
  ["weights", /^(Const|Variable(V2)?|VarHandleOp)$/],
];

const openKeys = new Set();
const camera = { x: 0, y: 0, scale: 1 };
let root;
let drawnItems = [];
let drawnEdges = [];

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const shortened = (text, most) => (text.length > most ? `${text.slice(0, 10)}…${text.slice(11 - most)}` : text);
const isOpen = (item) => Boolean(item.children) && (item === root || openKeys.has(item.key));

function textWidth(text, style) {
  ruler.font = FONTS[style];
  return ruler.measureText(text).width;
}

function kindOf(item) {
  if (item.members.some((node) => node.unsupported)) return "unsupported";
  if (item.node?.end) return "end";
  const types = [...new Set(item.members.map((node) => node.type))];
  return KINDS.find(([, pattern]) => types.some((type) => pattern.test(type)))?.[0] ?? "";
}

function weightLine(weight) {
  const shape = weight.outputs[0][1];
  const isSmall = shape && shape.length < 2 && (shape[0] ?? 1) <= 4;
  const value = isSmall && weight.attrs.find(([key]) => key === "value")?.[1];
  return `${shortened(weight.name.split("/").at(-1), 20)}  ${value ? `= ${shortened(value, 22)}` : shapeText(weight, 0)}`;
}

// The lines of text on a box, each with its style.
function linesOf(item) {
  const label = shortened(item.label, 38);
  if (item.target) return [[label, "faint"]];
  if (item.children) {
    const main = item.members.filter((node) => KINDS.slice(0, 4).some(([, pattern]) => pattern.test(node.type)));
    const types = [...new Set(main.map((node) => node.type))].slice(0, 2).map((type) => shortened(type, 22));
    return [[label, "strong"], [[counted(item.members.length, "op"), ...types].join(" · "), "faint"]];
  }
  const { node } = item;
  const weights = node.links.filter((link) => link.index >= 0 && link.from.weight).map((link) => link.from.weight);
  const showsShape = node.end || node.sources.length === 0;
  const details = [...(label === node.type ? [] : [label]), ...weights.slice(0, 4).map(weightLine)];
  if (showsShape && node.outputs.length) details.push(`${node.outputs[0][0]}  ${shapeText(node, 0)}`);
  return [[shortened(node.type, 38), "strong"], ...details.map((text) => [text, "faint"])];
}

function edgeLabel(edge) {
  const tensors = new Map(edge.links.filter((link) => link.index >= 0).map((link) => [`${link.from.name}:${link.index}`, link]));
  if (tensors.size !== 1) return tensors.size ? counted(tensors.size, "tensor") : "";
  const [link] = tensors.values();
  const shape = shapeText(link.from, link.index);
  return shape === "scalar" ? "" : shortened(shape, 30);
}

function measure(item) {
  if (isOpen(item)) return arrange(item);
  item.lines ??= linesOf(item);
  const margins = item.target ? 20 : item.children ? 48 : 26;
  item.width = Math.max(...item.lines.map(([text, style]) => textWidth(text, style))) + margins;
  item.height = item.lines.length * LINE + (item.target ? 5 : 12);
}

// Items without edges, such as the variables of a checkpoint, go in rows below the rest.
function shelve(items, top, width) {
  const area = items.reduce((sum, item) => sum + (item.width + 16) * (item.height + 16), 0);
  const limit = Math.max(width, Math.sqrt(area * 2));
  let [x, y, bottom] = [0, top, top];
  for (const item of items) {
    if (x && x + item.width > limit) [x, y] = [0, bottom + 16];
    Object.assign(item, { x, y });
    x += item.width + 16;
    bottom = Math.max(bottom, y + item.height);
  }
}

// A scope keeps its layout until something inside it opens or closes.
function arrange(scope) {
  if (!scope.contents) {
    const { items, edges } = (scope.contents = contentsOf(scope));
    items.forEach(measure);
    const linked = new Set(edges.flatMap((edge) => [edge.from, edge.to]));
    const boxes = new Map([...linked].map((item, id) => [item, { v: `n${id}`, width: item.width, height: item.height }]));
    const lines = edges.map((edge) => {
      edge.label ??= edgeLabel(edge);
      const size = edge.label ? { width: textWidth(edge.label, "faint"), height: 12 } : {};
      return (edge.line = { v: boxes.get(edge.from).v, w: boxes.get(edge.to).v, labeloffset: 5, ...size });
    });
    if (lines.length) dagre.layout([...boxes.values()], lines, { rankdir: "TB", nodesep: 22, ranksep: 26, edgesep: 12 }, {});
    for (const [item, box] of boxes) Object.assign(item, { x: box.x - box.width / 2, y: box.y - box.height / 2 });
    const corners = (list) => list.flatMap((item) => [item, { x: item.x + item.width, y: item.y + item.height }]);
    const labels = lines.filter((line) => line.width).map((line) => ({ ...line, x: line.x - line.width / 2 }));
    const points = [...corners([...linked, ...labels]), ...lines.flatMap((line) => line.points)];
    const furthest = (axis) => points.reduce((most, point) => Math.max(most, point[axis]), 0);
    const loose = items.filter((item) => !linked.has(item));
    shelve(loose, lines.length ? furthest("y") + 24 : 0, furthest("x"));
    points.push(...corners(loose));
    scope.extent = { width: furthest("x"), height: furthest("y") };
  }
  scope.width = Math.max(scope.extent.width + 2 * PADDING, textWidth(shortened(scope.label, 38), "strong") + 48);
  scope.height = scope.extent.height + HEADER + PADDING;
}

function setOpen(scope, open) {
  if (open) openKeys.add(scope.key);
  else openKeys.delete(scope.key);
  for (let outer = scope.parent; outer; outer = outer.parent) outer.contents = null;
}

function shape(parent, tag, attributes, text) {
  const element = parent.appendChild(document.createElementNS(canvas.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== undefined) element.textContent = text;
  return element;
}

// Rounds each corner, but not so widely that the line would cut through a box.
function curve(points) {
  const text = ({ x, y }) => `${x} ${y}`;
  const towards = (from, to) => {
    const share = Math.min(0.5, 40 / Math.hypot(to.x - from.x, to.y - from.y));
    return text({ x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share });
  };
  const corners = points.slice(1, -1).map((point, index) => {
    return `L${towards(point, points[index])}Q${text(point)} ${towards(point, points[index + 2])}`;
  });
  return `M${text(points[0])}${corners.join("")}L${text(points.at(-1))}`;
}

function drawEdge(parent, edge) {
  const isControl = edge.links.every((link) => link.index < 0);
  edge.element = shape(parent, "g", { class: isControl ? "edge control" : "edge" });
  shape(edge.element, "path", { d: curve(edge.line.points) });
  if (edge.label) shape(edge.element, "text", { x: edge.line.x, y: edge.line.y + 4, "text-anchor": "middle" }, edge.label);
  drawnEdges.push(edge);
}

// `left` and `top` are where the item's own coordinates start in the whole drawing.
function drawItem(parent, item, left, top) {
  const { width, height } = item;
  const open = isOpen(item);
  const role = item.target ? "port" : `${item.children ? "scope" : "op"} ${open ? `open level-${item.depth % 2}` : (item.kind ??= kindOf(item))}`;
  const group = shape(parent, "g", { class: `item ${role}`, transform: `translate(${item.x} ${item.y})` });
  Object.assign(item, { element: group, left: left + item.x, top: top + item.y });
  group.item = item;
  drawnItems.push(item);
  const box = shape(group, "rect", { class: "box", width, height, rx: item.children || item.target ? 10 : 5 });
  shape(box, "title", {}, item.node?.name ?? item.label);
  if (item.node) shape(group, "rect", { class: "stripe", x: 5, y: 6, width: 3, height: height - 12, rx: 1.5 });
  const x = item.target ? 10 : item.children ? 32 : 15;
  (open ? [[shortened(item.label, 38), "strong"]] : item.lines).forEach(([text, style], index) => {
    shape(group, "text", { class: style, x, y: (item.target ? 14 : 18) + index * LINE }, text);
  });
  if (!item.children) return;
  shape(group, "path", { class: "fold", d: open ? "M11 11h10l-5 7z" : "M13 16v10l7-5z" });
  shape(group, "rect", { class: "handle", width: 29, height: open ? 28 : height, rx: 10 });
  if (open) drawContents(group, item);
}

function drawContents(parent, scope) {
  const [x, y] = [(scope.width - scope.extent.width) / 2, HEADER];
  const group = shape(parent, "g", { transform: `translate(${x} ${y})` });
  for (const edge of scope.contents.edges) drawEdge(group, edge);
  for (const item of scope.contents.items) drawItem(group, item, scope.left + x, scope.top + y);
}

function draw() {
  arrange(Object.assign(root, { left: 0, top: 0 }));
  [drawnItems, drawnEdges] = [[], []];
  world.replaceChildren();
  drawContents(world, root);
  const omitted = [root, ...drawnItems.filter(isOpen)].reduce((sum, scope) => sum + scope.contents.omitted, 0);
  document.getElementById("omitted").textContent = omitted ? `${counted(omitted, "long edge")} not drawn` : "";
}

function moveCamera(x, y, scale = camera.scale) {
  Object.assign(camera, { x, y, scale });
  world.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const ratio = Math.min(Math.max(camera.scale * factor, 0.005), 3) / camera.scale;
  moveCamera(x - (x - camera.x) * ratio, y - (y - camera.y) * ratio, camera.scale * ratio);
}

// Centres an item, no smaller than `leastScale`. One that is then too tall shows its top.
function frame(item, leastScale) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const scale = Math.max(Math.min((width - 24) / item.width, (height - 60) / item.height, 1.1), leastScale);
  const top = Math.max((height - item.height * scale) / 2, 40);
  moveCamera(width / 2 - (item.left + item.width / 2) * scale, top - item.top * scale, scale);
}

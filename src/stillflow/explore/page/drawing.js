// Lays out the open scopes and draws them. Text from the model only ever goes into `textContent`.

const canvas = document.getElementById("canvas");
const world = document.getElementById("world");
const ruler = document.createElement("canvas").getContext("2d");
const fontFamily = getComputedStyle(document.body).fontFamily;
const FONTS = { strong: `600 12px ${fontFamily}`, faint: `11px ${fontFamily}`, time: `600 11px ${fontFamily}` };
const HEADER = 30;
const PADDING = 14;
const LINE = 15;
const MOST_WEIGHT_LINES = 5;
const KINDS = [
  ["layer", /Conv|MatMul|LSTM|GRU|Einsum/],
  ["pooling", /Pool/],
  ["normalization", /Norm$|BatchNorm|LRN/],
  ["activation", /^(Relu6?|LeakyRelu|Elu|Selu|Sigmoid|Tanh|Softplus|Softmax|LogSoftmax)$/],
  ["flow", /^(Ref)?(Switch|Merge|Enter|Exit|NextIteration|LoopCond)$|^(Stateless)?(If|While)$/],
  ["weights", /^(Const|Variable(V2)?|VarHandleOp)$/],
];

const openKeys = new Set();
let root;
let drawnItems = [];
let drawnEdges = [];

// A name from a file may hold characters that cannot be seen, or that turn the text around.
const visible = (text) => text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, escapeCharacter);
const shortened = (text, most) => visible(text.length > most ? `${text.slice(0, 10)}…${text.slice(11 - most)}` : text);
const isOpen = (item) => Boolean(item.children) && (item === root || openKeys.has(item.key));

function escapeCharacter(character) {
  const code = character.codePointAt(0);
  const [mark, digits] = code < 0x100 ? ["x", 2] : code < 0x10000 ? ["u", 4] : ["U", 8];
  return `\\${mark}${code.toString(16).padStart(digits, "0")}`;
}

function shapeText({ shape }) {
  if (!shape?.length) return shape ? "scalar" : "";
  const text = shape.map((extent) => extent ?? "?").join("×");
  return shape.length === 1 ? `(${text})` : text;
}

const valueText = (tensor) => `${tensor.dtype} ${shapeText(tensor)}`.trim();
const secondsText = (seconds) => (seconds < 1 ? `${(seconds * 1000).toFixed(seconds < 0.01 ? 2 : 0)} ms` : `${seconds.toFixed(2)} s`);
const timeText = (seconds) => `${secondsText(seconds)} · ${((100 * seconds) / totalTime).toFixed(1)}%`;

function textWidth(text, style) {
  ruler.font = FONTS[style];
  return ruler.measureText(text).width;
}

function kindOf(item) {
  if (item.members.some((node) => node.isUnsupported)) return "unsupported";
  if (item.node?.ends) return "end";
  const types = distinct(item.members.map((node) => node.type));
  return KINDS.find(([, pattern]) => types.some((type) => pattern.test(type)))?.[0] ?? "";
}

function weightLine(weight) {
  const [tensor] = weight.tensors;
  const isSmall = tensor.shape && tensor.shape.length < 2 && (tensor.shape[0] ?? 1) <= 4;
  const value = isSmall && weight.attrs.find(([key]) => key === "value")?.[1];
  return `${shortened(weight.path.at(-1), 20)}  ${value ? `= ${shortened(value, 22)}` : shapeText(tensor)}`;
}

const weightsOf = (members) => distinct(members.flatMap((node) => node.links.filter((link) => link.tensor).map((link) => link.from.weight))).filter(Boolean);
// A line of text on a box. It lights up when the selection depends on one of its `variables`.
const line = (text, style = "faint", weights = []) => ({ text, style, variables: weights.filter((node) => node.isVariable) });

function scopeLines({ members }) {
  const main = members.filter((node) => KINDS.slice(0, 4).some(([, pattern]) => pattern.test(node.type)));
  const types = distinct(main.map((node) => shortened(node.type, 22)));
  const variables = distinct([...members, ...weightsOf(members)]).filter((node) => node.isVariable);
  const summary = line([counted(members.length, "op"), ...types.slice(0, 2), ...(types.length > 2 ? ["…"] : [])].join(" · "));
  return variables.length ? [summary, line(counted(variables.length, "variable"), "faint", variables)] : [summary];
}

function opLines({ node, label }) {
  const weights = weightsOf([node]);
  const rest = weights.length > MOST_WEIGHT_LINES ? weights.splice(MOST_WEIGHT_LINES - 1) : [];
  const shown = [...(node.ends ?? (node.inputs.length ? [] : node.tensors.slice(0, 1)))].sort((a, b) => a.index - b.index);
  const remarks = data.inputs.filter(({ name, required }) => !required && tensorNamed(name).node === node).map(({ remark }) => remark);
  return [
    ...(label === node.type ? [] : [line(shortened(label, 38), "faint", [node])]),
    ...weights.map((weight) => line(weightLine(weight), "faint", [weight])),
    ...(rest.length ? [line(`… and ${rest.length} more`, "faint", rest)] : []),
    ...shown.slice(0, 6).map((tensor) => line(`${node.tensors.length > 1 ? `:${tensor.index}  ` : ""}${shortened(valueText(tensor), 38)}`)),
    ...(shown.length > 6 ? [line(`… and ${shown.length - 6} more`)] : []),
    ...(remarks.length === shown.length ? distinct(remarks).map((remark) => line(remark)) : []),
  ];
}

function linesOf(item) {
  if (item.isPort) return [line(shortened(item.label, 38))];
  const seconds = timeOf(item.members);
  const details = item.children ? scopeLines(item) : opLines(item);
  return [line(shortened(item.node?.type ?? item.label, 38), "strong"), ...details, ...(seconds ? [line(timeText(seconds), "time")] : [])];
}

function edgeLabel({ links }) {
  if (links.every(({ call }) => call && call !== "argument")) return shortened(distinct(links.map(({ call }) => call)).join(", "), 30);
  const tensors = distinct(links.map((link) => link.tensor)).filter(Boolean);
  const [first] = tensors;
  if (!first) return "";
  if (tensors.length > 3 || tensors.some(({ node }) => node !== first.node)) return counted(tensors.length, "tensor");
  const indices = first.node.tensors.length > 1 ? tensors.map(({ index }) => `:${index}`).sort() : [];
  const shape = tensors.length === 1 && first.shape?.length ? [shortened(shapeText(first), 30)] : [];
  return [...indices, ...shape].join(" ");
}

function heading(scope) {
  const seconds = timeOf(scope.members);
  return shortened(scope.label, 38) + (seconds ? `   ${timeText(seconds)}` : "");
}

function measure(item) {
  if (isOpen(item)) return arrange(item);
  item.lines ??= linesOf(item);
  const margins = item.isPort ? 20 : item.children ? 48 : 26;
  item.width = Math.max(...item.lines.map(({ text, style }) => textWidth(text, style))) + margins;
  item.height = item.lines.length * LINE + (item.isPort ? 5 : 12);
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

// Sets the centre of each box, and the points and the label's centre of each line.
function layOut(boxes, lines) {
  const graph = new dagre.graphlib.Graph({ multigraph: true }).setGraph({ nodesep: 22, ranksep: 26, edgesep: 12 });
  for (const box of boxes) graph.setNode(box.v, box);
  // With its back edges turned around, a loop reads from the top down.
  lines.forEach((each, index) => graph.setEdge(...(each.isBack ? [each.w, each.v] : [each.v, each.w]), each, `e${index}`));
  dagre.layout(graph);
  for (const each of lines) if (each.isBack) each.points.reverse();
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
      const isBack = edge.links.every(({ from }) => from.isBackEdge);
      return (edge.line = { v: boxes.get(edge.from).v, w: boxes.get(edge.to).v, isBack, labeloffset: 5, ...size });
    });
    if (lines.length) layOut([...boxes.values()], lines);
    for (const [item, box] of boxes) Object.assign(item, { x: box.x - box.width / 2, y: box.y - box.height / 2 });
    const corners = (list) => list.flatMap((item) => [item, { x: item.x + item.width, y: item.y + item.height }]);
    const labels = lines.filter((each) => each.width).map((each) => ({ ...each, x: each.x - each.width / 2 }));
    const points = [...corners([...linked, ...labels]), ...lines.flatMap((each) => each.points)];
    const furthest = (axis) => points.reduce((most, point) => Math.max(most, point[axis]), 0);
    const loose = items.filter((item) => !linked.has(item));
    shelve(loose, lines.length ? furthest("y") + 24 : 0, furthest("x"));
    points.push(...corners(loose));
    scope.extent = { width: furthest("x"), height: furthest("y") };
  }
  scope.width = Math.max(scope.extent.width + 2 * PADDING, textWidth(heading(scope), "strong") + 48);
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
  const kind = edge.links.every((link) => link.call) ? "call" : edge.links.some((link) => link.tensor) ? "" : "control";
  edge.element = shape(parent, "g", { class: `edge ${kind}` });
  shape(edge.element, "path", { d: curve(edge.line.points) });
  if (edge.label) shape(edge.element, "text", { x: edge.line.x, y: edge.line.y + 4, "text-anchor": "middle" }, edge.label);
  drawnEdges.push(edge);
}

// `left` and `top` are where the item's own coordinates start in the whole drawing.
function drawItem(parent, item, left, top) {
  const { width, height } = item;
  const open = isOpen(item);
  const role = item.isPort ? "port" : `${item.children ? "scope" : "op"} ${open ? `open level-${item.depth % 2}` : (item.kind ??= kindOf(item))}`;
  const group = shape(parent, "g", { class: `item ${role}`, transform: `translate(${item.x} ${item.y})` });
  Object.assign(item, { element: group, left: left + item.x, top: top + item.y });
  group.item = item;
  drawnItems.push(item);
  const box = shape(group, "rect", { class: "box", width, height, rx: item.children || item.isPort ? 10 : 5 });
  shape(group, "title", {}, visible(item.node?.name ?? (item.isPort || item.isRun ? item.label : item.key.slice(0, -1))));
  // The root spreads the colours out, since most ops take a small share.
  if (totalTime && !open && !item.isPort) box.style.setProperty("--heat", `${Math.sqrt(timeOf(item.members) / totalTime) * 100}%`);
  if (item.node) shape(group, "rect", { class: "stripe", x: 5, y: 6, width: 3, height: height - 12, rx: 1.5 });
  const x = item.isPort ? 10 : item.children ? 32 : 15;
  (open ? [line(heading(item), "strong")] : item.lines).forEach((each, index) => {
    each.element = shape(group, "text", { class: each.style, x, y: (item.isPort ? 14 : 18) + index * LINE }, each.text);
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
}

// The links between shown ops that have no line.
const omittedLinks = () => distinct([...[root, ...drawnItems.filter(isOpen)].flatMap((scope) => scope.contents.omitted.flatMap((edge) => edge.links)), ...root.unlinked]);

// Colours what lies upstream and downstream of `members`, with the feeds and the variables that they need.
function highlight(members, fed) {
  const traced = members.length ? trace(members) : null;
  const own = new Set(members);
  const variables = new Set(variablesBehind(members));
  const feeds = new Set(Object.values(feedsFor(members.filter((node) => !node.within), fed)).flat().map(({ node }) => node));
  const mark = (element, side) => ["up", "down", "both", "own"].forEach((name) => element.classList.toggle(name, name === side));
  for (const item of drawnItems) {
    const { element } = item;
    const isClosed = !isOpen(item);
    const holdsOwn = !item.isPort && [...item.members, ...(item.node ? weightsOf(item.members) : [])].some((node) => own.has(node));
    const isWhole = item.members.length === own.size && item.members.every((node) => own.has(node));
    element.classList.toggle("selected", holdsOwn && (isWhole || (isClosed && item.members.length >= own.size)));
    element.classList.toggle("feed", isClosed && item.members.some((node) => feeds.has(node)));
    mark(element, traced && isClosed && jointSide(item.members.map(traced.ofNode)));
    for (const each of isClosed ? item.lines : []) each.element.classList.toggle("variable", each.variables.some((node) => variables.has(node)));
  }
  for (const { element, links } of drawnEdges) mark(element, traced && jointSide(links.map(traced.ofLink)));
  document.body.classList.toggle("tracing", Boolean(traced));
  for (const name of ["up", "down", "both", "feed", "variable"]) document.querySelector(`.key.${name}`).hidden = !world.querySelector(`.${name}`);
}

// The graph as a tree of scopes, and the edges between the children of each scope.

const data = JSON.parse(document.getElementById("data").textContent);
const nodes = data.nodes;
// No layout is ever given more than this, so its cost does not grow with the graph.
const MOST_CHILDREN = 150;
const MOST_EDGES = 400;
const MOST_ROWS_CROSSED = 1000;
const MOST_PORTS = 6;
const DEEPEST_SCOPE = 24;
const WEIGHT_TYPES = new Set(["Const", "Variable", "VariableV2", "VarHandleOp"]);

for (const node of nodes) Object.assign(node, { sources: [], followers: [], consumers: [] });
for (const flag of ["upkeep", "unsupported"]) for (const id of data[flag]) nodes[id][flag] = true;
for (const id of [...data.inputs, ...data.outputs]) nodes[id].end = true;
for (const node of nodes) {
  const links = [...node.inputs, ...node.controls.map((id) => [id, -1])];
  node.links = links.map(([id, index]) => ({ from: nodes[id], to: node, index }));
  for (const link of node.links) {
    node.sources.push(link.from);
    link.from.followers.push(node);
    link.from.consumers.push(link);
  }
}

function shapeText(node, index) {
  const shape = node.outputs[index]?.[1];
  if (!shape?.length) return shape ? "scalar" : "";
  const text = shape.map((extent) => extent ?? "?").join("×");
  return shape.length === 1 ? `(${text})` : text;
}

function reach(starts, side) {
  const found = new Set(starts.flatMap((node) => node[side]));
  for (const node of found) for (const next of node[side]) found.add(next);
  return found;
}

// A constant or a variable is written on the ops that use it. `weight` is the one that a node stands for.
function markWeights(isShown) {
  for (const node of nodes) {
    const isInvariant = node.type.endsWith("Enter") && node.attrs.some((attr) => attr.join() === "is_constant,True");
    const reads = isInvariant || node.type === "ReadVariableOp" || (node.type === "Identity" && node.name.endsWith("/read"));
    const weight = WEIGHT_TYPES.has(node.type) ? node : reads ? node.sources[0]?.weight : null;
    node.weight = !node.end && node.consumers.some((link) => link.index >= 0 && isShown(link.to)) ? weight : null;
  }
}

function newScope(label, key) {
  return { label, key, children: [], inner: new Map(), edges: new Map(), ports: [new Map(), new Map()] };
}

function place(root, node, scopeNames) {
  const parts = node.name.split("/");
  // An op named like a scope, as `add` beside `add/y`, belongs in it.
  const depth = Math.min(parts.length - (scopeNames.has(node.name) ? 0 : 1), DEEPEST_SCOPE);
  let scope = root;
  for (const part of parts.slice(0, depth)) {
    if (!scope.inner.has(part)) {
      scope.inner.set(part, newScope(part, `${scope.key}${part}/`));
      scope.children.push(scope.inner.get(part));
    }
    scope = scope.inner.get(part);
  }
  node.item = { label: parts.slice(depth).join("/"), node };
  scope.children.push(node.item);
}

// Splits a long list, which is in the order of computation, into runs that fold like scopes.
function inRuns(scope) {
  const count = scope.children.length;
  if (count <= MOST_CHILDREN) return scope.children;
  const size = Math.max(40, Math.ceil(count / 30));
  return Array.from({ length: Math.ceil(count / size) }, (_, index) => {
    const children = scope.children.slice(index * size, (index + 1) * size);
    const run = newScope(`${children[0].label} … ${children.at(-1).label}`, `${scope.key}:${index}`);
    return Object.assign(run, { children, isRun: true });
  });
}

function withoutLoneScopes(item) {
  while (item.children?.length === 1) {
    const [only] = item.children;
    only.label = only.label ? `${item.label}/${only.label}` : item.label;
    item = only;
  }
  return item;
}

function settle(scope, depth) {
  scope.children = scope.children.map(withoutLoneScopes);
  scope.children = inRuns(scope);
  scope.depth = depth;
  scope.children.forEach((child, position) => {
    Object.assign(child, { parent: scope, position, depth: depth + 1 });
    child.label ||= scope.label;
    if (child.children) settle(child, depth + 1);
    else child.members = [child.node];
  });
  scope.members = scope.children.flatMap((child) => child.members);
}

function addEdge(edges, from, to, key, link) {
  if (!edges.has(key)) edges.set(key, { from, to, links: [] });
  edges.get(key).links.push(link);
}

// An edge is drawn in the innermost scope that holds both ends. The scopes that it leaves or enters get a port.
function route(link) {
  const ends = [link.from.item, link.to.item];
  const crossed = [[], []];
  while (ends[0].parent !== ends[1].parent) {
    const side = ends[0].depth >= ends[1].depth ? 0 : 1;
    crossed[side].push(ends[side]);
    ends[side] = ends[side].parent;
  }
  if (ends[0] === ends[1]) return;
  addEdge(ends[0].parent.edges, ends[0], ends[1], `${ends[0].position}>${ends[1].position}`, link);
  for (const side of [0, 1]) {
    const other = ends[1 - side];
    for (const item of link.index < 0 ? [] : crossed[side]) {
      const ports = item.parent.ports[side];
      if (!ports.has(other)) ports.set(other, { label: other.label, target: other, members: [], edges: new Map() });
      const port = ports.get(other);
      port.members.push(side ? link.from : link.to);
      addEdge(port.edges, side ? port : item, side ? item : port, item, link);
    }
  }
}

function buildTree(showUpkeep) {
  const isShown = (node) => showUpkeep || !node.upkeep;
  markWeights(isShown);
  for (const node of nodes) node.item = null;
  const drawn = nodes.filter((node) => isShown(node) && !node.weight);
  const scopeNames = new Set(drawn.map((node) => node.name.slice(0, Math.max(node.name.lastIndexOf("/"), 0))));
  const root = newScope("", "");
  for (const node of drawn) place(root, node, scopeNames);
  settle(root, 0);
  for (const node of drawn) for (const link of node.links) if (link.from.item) route(link);
  return root;
}

// What an open scope draws. An edge costs the layout a step for each row that it crosses, so the longest may be left out.
function contentsOf(scope) {
  const [exits, entries] = scope.ports.map((side) => (side.size <= MOST_PORTS ? [...side.values()] : []));
  const items = [...entries, ...scope.children, ...exits];
  const order = new Map(items.map((item, index) => [item, index]));
  const all = [...entries, scope, ...exits].flatMap((owner) => [...owner.edges.values()]);
  const rows = new Map(items.map((item) => [item, 0]));
  for (const { from, to } of all.toSorted((a, b) => order.get(a.from) - order.get(b.from))) {
    if (order.get(from) < order.get(to)) rows.set(to, Math.max(rows.get(to), rows.get(from) + 1));
  }
  // The layout puts an item with no sources right above its first use.
  const starts = new Map();
  for (const { from, to } of all) if (!rows.get(from)) starts.set(from, Math.min(starts.get(from) ?? Infinity, rows.get(to) - 1));
  const length = ({ from, to }) => Math.abs(rows.get(to) - (starts.get(from) ?? rows.get(from)));
  let crossed = 0;
  const shortest = all.toSorted((a, b) => length(a) - length(b)).slice(0, MOST_EDGES);
  const kept = new Set(shortest.filter((edge) => (crossed += length(edge)) <= MOST_ROWS_CROSSED));
  return { items, edges: all.filter((edge) => kept.has(edge)), omitted: all.length - kept.size };
}

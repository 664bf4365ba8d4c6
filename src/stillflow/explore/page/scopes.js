// The graph as a tree of scopes, and the edges between the children of each scope.

// No layout is ever given more than this, so its cost does not grow with the graph.
const MOST_CHILDREN = 150;
const MOST_EDGES = 400;
const MOST_ROWS_CROSSED = 1000;
const MOST_PORTS = 6;
const DEEPEST_SCOPE = 24;
const WEIGHT_TYPES = new Set(["Const", "Variable", "VariableV2", "VarHandleOp"]);

// The scopes around each node, and last its own name. A function's body is a scope beside its first caller.
for (const node of nodes) {
  const body = functions.get(node.within);
  const outer = body ? [...(nodes[body.caller]?.path.slice(0, -1) ?? []), `ƒ ${body.name}`] : [];
  const parts = [...outer, ...node.name.slice(body ? body.name.length + 1 : 0).split("/")];
  node.path = [...parts.slice(0, DEEPEST_SCOPE), parts.slice(DEEPEST_SCOPE).join("/")].filter(Boolean);
  for (const link of node.callLinks) if (link.call !== "argument") link.from.isResult = true;
}

// A constant or a variable is written on the ops that use it. `weight` is the one that a node stands for.
function markWeights(isShown) {
  for (const node of nodes) {
    const isInvariant = node.type.endsWith("Enter") && node.attrs.some((attr) => attr.join() === "is_constant,True");
    const reads = isInvariant || node.type === "ReadVariableOp" || (node.type === "Identity" && node.name.endsWith("/read"));
    const weight = WEIGHT_TYPES.has(node.type) ? node : reads ? node.links[0]?.from.weight : null;
    const isUsed = node.consumers.some((link) => link.tensor && isShown(link.to));
    node.weight = isUsed && !node.ends && !node.isResult ? weight : null;
  }
  // A branch may start with a constant. Then only its control edge joins the branch to the rest.
  for (const node of nodes) {
    const joins = ({ to }) => to.type.endsWith("Merge") || to.links.every((link) => link.from.weight);
    if (node.weight === node && node.controls.length && node.consumers.some(joins)) node.weight = null;
  }
}

function newScope(label, key) {
  return { label, key, children: [], inner: new Map(), edges: new Map(), ports: [new Map(), new Map()] };
}

function place(root, node, scopeNames) {
  const parts = node.path;
  // An op named like a scope, as `add` beside `add/y`, belongs in it.
  const depth = parts.length - (scopeNames.has(parts.join("/")) ? 0 : 1);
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
    for (const item of crossed[side]) {
      const ports = item.parent.ports[side];
      if (!ports.has(other)) ports.set(other, []);
      ports.get(other).push({ item, link });
    }
  }
}

// Returns the root scope. Its `unlinked` are the control edges of what is written on other ops.
function buildTree(shownKinds) {
  const isShown = (node) => !node.aside || shownKinds.has(node.aside);
  markWeights(isShown);
  for (const node of nodes) node.item = null;
  const drawn = nodes.filter((node) => isShown(node) && !node.weight);
  const scopeNames = new Set(drawn.map((node) => node.path.slice(0, -1).join("/")));
  const root = Object.assign(newScope("", ""), { unlinked: [] });
  for (const node of drawn) place(root, node, scopeNames);
  settle(root, 0);
  for (const link of nodes.filter(isShown).flatMap((node) => [...node.links, ...node.callLinks])) {
    if (link.from.item && link.to.item) route(link);
    else if (!link.tensor && isShown(link.from)) root.unlinked.push(link);
  }
  return root;
}

// The ports on one side of a scope: 0 is where edges leave, 1 where they enter. If there are many, the last stands for the rest.
function portsOf(scope, side) {
  const groups = [...scope.ports[side]].map(([other, crossings]) => [other.label, crossings]);
  const rest = groups.length > MOST_PORTS ? groups.splice(MOST_PORTS - 1) : [];
  if (rest.length) groups.push([`${rest.length} others`, rest.flatMap(([, crossings]) => crossings)]);
  return groups.map(([label, crossings]) => {
    const members = distinct(crossings.map(({ link }) => (side ? link.from : link.to)));
    const port = { label, isPort: true, members, edges: new Map() };
    for (const { item, link } of crossings) addEdge(port.edges, side ? port : item, side ? item : port, item, link);
    return port;
  });
}

// What an open scope draws. An edge costs the layout a step for each row that it crosses, so the longest may be left out.
function contentsOf(scope) {
  const [exits, entries] = [portsOf(scope, 0), portsOf(scope, 1)];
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
  return { items, edges: all.filter((edge) => kept.has(edge)), omitted: all.filter((edge) => !kept.has(edge)) };
}
